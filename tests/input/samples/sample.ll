; A little of everything that clang prints.
source_filename = "sample.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%struct.Pair = type { i8, [2 x i32] }

@format = private unnamed_addr constant [4 x i8] c"%d\0A\00", align 1
@pair = internal global %struct.Pair { i8 -1, [2 x i32] [i32 7, i32 35] }, align 4
@second = global ptr getelementptr inbounds (%struct.Pair, ptr @pair, i64 0, i32 1, i64 1), align 8

declare i32 @printf(ptr noundef, ...) #0
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)

define dso_local i32 @pick(i32 noundef %n, double %x) #0 {
entry:
  %room = alloca i128, align 16
  switch i32 %n, label %done [
    i32 1, label %wide
    i32 2, label %table
  ]

wide:                                             ; preds = %entry
  %whole = fptosi double %x to i64
  %long = sext i64 %whole to i128
  %square = mul nsw i128 %long, %long
  store i128 %square, ptr %room, align 16
  %low = load i32, ptr %room, align 16, !tbaa !0
  br label %done

table:                                            ; preds = %entry
  %p = load ptr, ptr @second, align 8
  %v = load volatile i32, ptr %p, align 4
  %both = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %v, i32 7)
  %sum = extractvalue { i32, i1 } %both, 0
  %small = fcmp olt double %x, 1.000000e+01
  %chosen = select i1 %small, i32 %sum, i32 0
  br label %done

done:
  %result = phi i32 [ -1, %entry ], [ %low, %wide ], [ %chosen, %table ]
  %0 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull @format, i32 %result)
  ret i32 %result
}

attributes #0 = { nounwind "frame-pointer"="all" }

!0 = !{!1, !1, i64 0}
!1 = !{!"int"}
; run: pick(1, -9.5) == 81
; run: pick(2, 0.0) == 42
