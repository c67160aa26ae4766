; ModuleID = 'shapes.43b48fc11de24fea-cgu.0'
source_filename = "shapes.43b48fc11de24fea-cgu.0"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@alloc_9cd20c3e415f4d39f0ceb012cb758628 = private unnamed_addr constant [40 x i8] c"there is no such thing as a release load", align 1
@alloc_e17502e153481471943c37e20438384b = private unnamed_addr constant [80 x i8] c"/rustc/59807616e1fa2540724bfbac14d7976d7e4a3860/library/core/src/sync/atomic.rs\00", align 1
@alloc_b7d26e4bc52b7f02cc25e37f0bf633e4 = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_e17502e153481471943c37e20438384b, [16 x i8] c"O\00\00\00\00\00\00\005\0F\00\00\18\00\00\00" }>, align 8
@alloc_96ab912d0054b46da785b206a96c9a45 = private unnamed_addr constant [49 x i8] c"there is no such thing as an acquire-release load", align 1
@alloc_738c866d826467e54726b360a2118a62 = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_e17502e153481471943c37e20438384b, [16 x i8] c"O\00\00\00\00\00\00\006\0F\00\00\17\00\00\00" }>, align 8
@alloc_3b1a4f891d84c779a3ec160850dd0a16 = private unnamed_addr constant [10 x i8] c"shapes.rs\00", align 1
@alloc_c68710b1835e0b8a1bf1c210f4805daf = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_3b1a4f891d84c779a3ec160850dd0a16, [16 x i8] c"\09\00\00\00\00\00\00\00\11\00\00\00#\00\00\00" }>, align 8
@_ZN6shapes5CALLS17hfe85dbadcdf723d4E = internal global [4 x i8] c"\05\00\00\00", align 4
@alloc_2314c556a4c42aad381c03a4c70e63c8 = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_3b1a4f891d84c779a3ec160850dd0a16, [16 x i8] c"\09\00\00\00\00\00\00\00\0D\00\00\00\05\00\00\00" }>, align 8
@alloc_e9f08fc325ef67aebaa277c0f7add61e = private unnamed_addr constant <{ ptr, [16 x i8] }> <{ ptr @alloc_3b1a4f891d84c779a3ec160850dd0a16, [16 x i8] c"\09\00\00\00\00\00\00\00\08\00\00\00\05\00\00\00" }>, align 8

; core::hint::black_box
; Function Attrs: inlinehint nonlazybind uwtable
define i32 @_ZN4core4hint9black_box17h332e0b20d00ea7a4E(i32 %dummy) unnamed_addr #0 {
start:
  %0 = alloca [4 x i8], align 4
  store i32 %dummy, ptr %0, align 4
  call void asm sideeffect "", "r,~{memory}"(ptr %0), !srcloc !3
  %_0 = load i32, ptr %0, align 4
  ret i32 %_0
}

; core::sync::atomic::atomic_load
; Function Attrs: inlinehint nonlazybind uwtable
define i32 @_ZN4core4sync6atomic11atomic_load17h0f073afbe0184e5cE(ptr %dst, i8 %order) unnamed_addr #0 {
start:
  %_0 = alloca [4 x i8], align 4
  %_3 = zext i8 %order to i64
  switch i64 %_3, label %bb1 [
    i64 0, label %bb6
    i64 1, label %bb3
    i64 2, label %bb5
    i64 3, label %bb2
    i64 4, label %bb4
  ]

bb1:                                              ; preds = %start
  unreachable

bb6:                                              ; preds = %start
  %0 = load atomic i32, ptr %dst monotonic, align 4
  store i32 %0, ptr %_0, align 4
  br label %bb7

bb3:                                              ; preds = %start
; call core::panicking::panic_fmt
  call void @_RNvNtCsgEmfK2I1SDS_4core9panicking9panic_fmt(ptr @alloc_9cd20c3e415f4d39f0ceb012cb758628, ptr inttoptr (i64 81 to ptr), ptr align 8 @alloc_b7d26e4bc52b7f02cc25e37f0bf633e4) #4
  unreachable

bb5:                                              ; preds = %start
  %1 = load atomic i32, ptr %dst acquire, align 4
  store i32 %1, ptr %_0, align 4
  br label %bb7

bb2:                                              ; preds = %start
; call core::panicking::panic_fmt
  call void @_RNvNtCsgEmfK2I1SDS_4core9panicking9panic_fmt(ptr @alloc_96ab912d0054b46da785b206a96c9a45, ptr inttoptr (i64 99 to ptr), ptr align 8 @alloc_738c866d826467e54726b360a2118a62) #4
  unreachable

bb4:                                              ; preds = %start
  %2 = load atomic i32, ptr %dst seq_cst, align 4
  store i32 %2, ptr %_0, align 4
  br label %bb7

bb7:                                              ; preds = %bb4, %bb5, %bb6
  %3 = load i32, ptr %_0, align 4
  ret i32 %3
}

; core::sync::atomic::AtomicU32::load
; Function Attrs: inlinehint nonlazybind uwtable
define internal i32 @_ZN4core4sync6atomic9AtomicU324load17h4ee5d260f8a0e70cE(ptr align 4 %self, i8 %order) unnamed_addr #0 {
start:
; call core::sync::atomic::atomic_load
  %_0 = call i32 @_ZN4core4sync6atomic11atomic_load17h0f073afbe0184e5cE(ptr %self, i8 %order) #5
  ret i32 %_0
}

; core::sync::atomic::AtomicU32::fetch_add
; Function Attrs: inlinehint nonlazybind uwtable
define internal i32 @_ZN4core4sync6atomic9AtomicU329fetch_add17he97519c62a5817cdE(ptr align 4 %self, i32 %val, i8 %order) unnamed_addr #0 {
start:
  %_0 = alloca [4 x i8], align 4
  %_7 = zext i8 %order to i64
  switch i64 %_7, label %bb2 [
    i64 0, label %bb7
    i64 1, label %bb5
    i64 2, label %bb6
    i64 3, label %bb4
    i64 4, label %bb3
  ]

bb2:                                              ; preds = %start
  unreachable

bb7:                                              ; preds = %start
  %0 = atomicrmw add ptr %self, i32 %val monotonic, align 4
  store i32 %0, ptr %_0, align 4
  br label %bb1

bb5:                                              ; preds = %start
  %1 = atomicrmw add ptr %self, i32 %val release, align 4
  store i32 %1, ptr %_0, align 4
  br label %bb1

bb6:                                              ; preds = %start
  %2 = atomicrmw add ptr %self, i32 %val acquire, align 4
  store i32 %2, ptr %_0, align 4
  br label %bb1

bb4:                                              ; preds = %start
  %3 = atomicrmw add ptr %self, i32 %val acq_rel, align 4
  store i32 %3, ptr %_0, align 4
  br label %bb1

bb3:                                              ; preds = %start
  %4 = atomicrmw add ptr %self, i32 %val seq_cst, align 4
  store i32 %4, ptr %_0, align 4
  br label %bb1

bb1:                                              ; preds = %bb3, %bb4, %bb6, %bb5, %bb7
  %5 = load i32, ptr %_0, align 4
  ret i32 %5
}

; shapes::gcd
; Function Attrs: nonlazybind uwtable
define i64 @_ZN6shapes3gcd17h667db6773ed0c54eE(i64 %a, i64 %b) unnamed_addr #1 {
start:
  %_0 = alloca [8 x i8], align 8
  %_3 = icmp eq i64 %b, 0
  br i1 %_3, label %bb1, label %bb2

bb2:                                              ; preds = %start
  %_5 = icmp eq i64 %b, 0
  br i1 %_5, label %panic, label %bb3

bb1:                                              ; preds = %start
  store i64 %a, ptr %_0, align 8
  br label %bb4

bb3:                                              ; preds = %bb2
  %_4 = urem i64 %a, %b
; call shapes::gcd
  %0 = call i64 @_ZN6shapes3gcd17h667db6773ed0c54eE(i64 %b, i64 %_4)
  store i64 %0, ptr %_0, align 8
  br label %bb4

panic:                                            ; preds = %bb2
; call core::panicking::panic_const::panic_const_rem_by_zero
  call void @_RNvNtNtCsgEmfK2I1SDS_4core9panicking11panic_const23panic_const_rem_by_zero(ptr align 8 @alloc_c68710b1835e0b8a1bf1c210f4805daf) #4
  unreachable

bb4:                                              ; preds = %bb1, %bb3
  %1 = load i64, ptr %_0, align 8
  ret i64 %1
}

; Function Attrs: nonlazybind uwtable
define i32 @bump(i32 %by) unnamed_addr #1 {
start:
; call core::hint::black_box
  %_4 = call i32 @_ZN4core4hint9black_box17h332e0b20d00ea7a4E(i32 %by) #5
; call core::sync::atomic::AtomicU32::fetch_add
  %_2 = call i32 @_ZN4core4sync6atomic9AtomicU329fetch_add17he97519c62a5817cdE(ptr align 4 @_ZN6shapes5CALLS17hfe85dbadcdf723d4E, i32 %_4, i8 4) #5
; call core::sync::atomic::AtomicU32::load
  %_6 = call i32 @_ZN4core4sync6atomic9AtomicU324load17h4ee5d260f8a0e70cE(ptr align 4 @_ZN6shapes5CALLS17hfe85dbadcdf723d4E, i8 2) #5
  %_9.0 = add i32 %_2, %_6
  %_9.1 = icmp ult i32 %_9.0, %_2
  br i1 %_9.1, label %panic, label %bb4

bb4:                                              ; preds = %start
  ret i32 %_9.0

panic:                                            ; preds = %start
; call core::panicking::panic_const::panic_const_add_overflow
  call void @_RNvNtNtCsgEmfK2I1SDS_4core9panicking11panic_const24panic_const_add_overflow(ptr align 8 @alloc_2314c556a4c42aad381c03a4c70e63c8) #4
  unreachable
}

; Function Attrs: nonlazybind uwtable
define i32 @pick(i64 %i) unnamed_addr #1 {
start:
  %_2 = alloca [12 x i8], align 4
  %0 = getelementptr inbounds nuw i32, ptr %_2, i64 0
  store i32 10, ptr %0, align 4
  %1 = getelementptr inbounds nuw i32, ptr %_2, i64 1
  store i32 20, ptr %1, align 4
  %2 = getelementptr inbounds nuw i32, ptr %_2, i64 2
  store i32 30, ptr %2, align 4
  %_3 = icmp ult i64 %i, 3
  br i1 %_3, label %bb1, label %panic

bb1:                                              ; preds = %start
  %3 = getelementptr inbounds nuw i32, ptr %_2, i64 %i
  %_0 = load i32, ptr %3, align 4
  ret i32 %_0

panic:                                            ; preds = %start
; call core::panicking::panic_bounds_check
  call void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64 %i, i64 3, ptr align 8 @alloc_e9f08fc325ef67aebaa277c0f7add61e) #4
  unreachable
}

; core::panicking::panic_fmt
; Function Attrs: cold noinline noreturn nonlazybind uwtable
declare void @_RNvNtCsgEmfK2I1SDS_4core9panicking9panic_fmt(ptr, ptr, ptr align 8) unnamed_addr #2

; core::panicking::panic_const::panic_const_rem_by_zero
; Function Attrs: cold noinline noreturn nonlazybind uwtable
declare void @_RNvNtNtCsgEmfK2I1SDS_4core9panicking11panic_const23panic_const_rem_by_zero(ptr align 8) unnamed_addr #2

; core::panicking::panic_const::panic_const_add_overflow
; Function Attrs: cold noinline noreturn nonlazybind uwtable
declare void @_RNvNtNtCsgEmfK2I1SDS_4core9panicking11panic_const24panic_const_add_overflow(ptr align 8) unnamed_addr #2

; core::panicking::panic_bounds_check
; Function Attrs: cold minsize noinline noreturn nonlazybind optsize uwtable
declare void @_RNvNtCsgEmfK2I1SDS_4core9panicking18panic_bounds_check(i64, i64, ptr align 8) unnamed_addr #3

attributes #0 = { inlinehint nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #1 = { nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #2 = { cold noinline noreturn nonlazybind uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #3 = { cold minsize noinline noreturn nonlazybind optsize uwtable "probe-stack"="inline-asm" "target-cpu"="x86-64" }
attributes #4 = { noinline noreturn }
attributes #5 = { inlinehint }

!llvm.module.flags = !{!0, !1}
!llvm.ident = !{!2}

!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 2, !"RtLibUseGOT", i32 1}
!2 = !{!"rustc version 1.95.0 (59807616e 2026-04-14)"}
!3 = !{i64 4583198257334338}
