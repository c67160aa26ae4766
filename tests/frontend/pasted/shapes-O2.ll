; ModuleID = 'shapes.43b48fc11de24fea-cgu.0'
source_filename = "shapes.43b48fc11de24fea-cgu.0"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@_ZN6shapes5CALLS17hfe85dbadcdf723d4E = internal global [4 x i8] c"\05\00\00\00", align 4
@alloc_3b1a4f891d84c779a3ec160850dd0a16 = private unnamed_addr constant [10 x i8] c"shapes.rs\00", align 1
@alloc_e9f08fc325ef67aebaa277c0f7add61e = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_3b1a4f891d84c779a3ec160850dd0a16, [16 x i8] c"\09\00\00\00\00\00\00\00\08\00\00\00\05\00\00\00" }>, align 8

; shapes::gcd
; Function Attrs: nofree norecurse nosync nounwind nonlazybind memory(none) uwtable
define noundef i64 @_ZN6shapes3gcd17h667db6773ed0c54eE(i64 noundef %a, i64 noundef %b) unnamed_addr #0 {
start:
  %0 = icmp eq i64 %b, 0
  br i1 %0, label %bb4, label %bb2

bb2:                                              ; preds = %start, %bb2
  %b.tr2 = phi i64 [ %_3, %bb2 ], [ %b, %start ]
  %a.tr1 = phi i64 [ %b.tr2, %bb2 ], [ %a, %start ]
  %_3 = urem i64 %a.tr1, %b.tr2
  %1 = icmp eq i64 %_3, 0
  br i1 %1, label %bb4, label %bb2

bb4:                                              ; preds = %bb2, %start
  %a.tr.lcssa = phi i64 [ %a, %start ], [ %b.tr2, %bb2 ]
  ret i64 %a.tr.lcssa
}

; Function Attrs: nounwind nonlazybind uwtable
define noundef i32 @bump(i32 noundef %by) unnamed_addr #1 {
start:
  %0 = alloca [4 x i8], align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %0)
  store i32 %by, ptr %0, align 4
  call void asm sideeffect "", "r,~{memory}"(ptr nonnull %0) #5, !srcloc !3
  %_4 = load i32, ptr %0, align 4, !noundef !4
  call void @llvm.lifetime.end.p0(ptr nonnull %0)
  %1 = atomicrmw add ptr @_ZN6shapes5CALLS17hfe85dbadcdf723d4E, i32 %_4 seq_cst, align 4
  %2 = load atomic i32, ptr @_ZN6shapes5CALLS17hfe85dbadcdf723d4E acquire, align 4
  %_0 = add i32 %2, %1
  ret i32 %_0
}

; Function Attrs: nonlazybind uwtable
define noundef i32 @pick(i64 noundef %i) unnamed_addr #2 {
start:
  %_2 = alloca [12 x i8], align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %_2)
  store i32 10, ptr %_2, align 4
  %0 = getelementptr inbounds nuw i8, ptr %_2, i64 4
  store i32 20, ptr %0, align 4
  %1 = getelementptr inbounds nuw i8, ptr %_2, i64 8
  store i32 30, ptr %1, align 4
  %_3 = icmp ult i64 %i, 3
  br i1 %_3, label %bb1, label %panic

bb1:                                              ; preds = %start
  %2 = getelementptr inbounds nuw i32, ptr %_2, i64 %i
  %_0 = load i32, ptr %2, align 4, !noundef !4
  call void @llvm.lifetime.end.p0(ptr nonnull %_2)
  ret i32 %_0

panic:                                            ; preds = %start
; call core::panicking::panic_bounds_check
  tail call void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64 noundef %i, i64 noundef 3, ptr noalias noundef readonly align 8 captures(address, read_provenance) dereferenceable(24) @alloc_e9f08fc325ef67aebaa277c0f7add61e) #6
  unreachable
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(ptr captures(none)) #3

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(ptr captures(none)) #3

; core::panicking::panic_bounds_check
; Function Attrs: cold minsize noinline noreturn nonlazybind optsize uwtable
declare void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64 noundef, i64 noundef, ptr noalias noundef readonly align 8 captures(address, read_provenance) dereferenceable(24)) unnamed_addr #4

attributes #0 = { nofree norecurse nosync nounwind nonlazybind memory(none) uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #1 = { nounwind nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #2 = { nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #3 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #4 = { cold minsize noinline noreturn nonlazybind optsize uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #5 = { nounwind }
attributes #6 = { noinline noreturn }

!llvm.module.flags = !{!0, !1}
!llvm.ident = !{!2}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 2, !"RtLibUseGOT", i32 1}
!2 = !{!"rustc version 1.95.0 (59807616e 2026-04-14)"}
!3 = !{i64 4583198257334338}
!4 = !{}
