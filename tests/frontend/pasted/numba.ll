; inspect_llvm() of Numba 0.68, for: def tri(n): return sum(i * i // (n - 3) for i in range(n)), as a loop
; ModuleID = 'tri'
source_filename = "<string>"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@.const.pickledata.4b35ba8af2682dbaf044af47e894dd2cb1385034 = internal constant [77 x i8] c"\80\04\95B\00\00\00\00\00\00\00\8C\08builtins\94\8C\11ZeroDivisionError\94\93\94\8C\18integer division by zero\94\85\94N\87\94."
@.const.pickledata.4b35ba8af2682dbaf044af47e894dd2cb1385034.sha1 = internal constant [20 x i8] c"K5\BA\8A\F2h-\BA\F0D\AFG\E8\94\DD,\B18P4"
@.const.picklebuf.4b35ba8af2682dbaf044af47e894dd2cb1385034 = internal constant { ptr, i32, ptr, ptr, i32 } { ptr @.const.pickledata.4b35ba8af2682dbaf044af47e894dd2cb1385034, i32 77, ptr @.const.pickledata.4b35ba8af2682dbaf044af47e894dd2cb1385034.sha1, ptr null, i32 0 }
@.const.tri = internal constant [4 x i8] c"tri\00"
@_ZN08NumbaEnv8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx = common local_unnamed_addr global ptr null
@".const.missing Environment: _ZN08NumbaEnv8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx" = internal constant [95 x i8] c"missing Environment: _ZN08NumbaEnv8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx\00"
@".const.Error creating Python tuple from runtime exception arguments" = internal constant [61 x i8] c"Error creating Python tuple from runtime exception arguments\00"
@PyExc_RuntimeError = external global i8
@".const.Error creating Python tuple from runtime exception arguments.1" = internal constant [61 x i8] c"Error creating Python tuple from runtime exception arguments\00"
@".const.<numba.core.cpu.CPUContext>" = internal constant [28 x i8] c"<numba.core.cpu.CPUContext>\00"

; Function Attrs: nofree norecurse nosync nounwind memory(argmem: write)
define range(i32 0, 2) i32 @_ZN8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx(ptr noalias writeonly captures(none) %retptr, ptr noalias writeonly captures(none) %excinfo, i64 %arg.n) local_unnamed_addr #0 {
B0.endif:
  %.9248.not = icmp slt i64 %arg.n, 1
  br i1 %.9248.not, label %B72, label %B40.lr.ph

B40.lr.ph:                                        ; preds = %B0.endif
  %.132 = add nsw i64 %arg.n, -3
  %.135 = icmp eq i64 %.132, 0
  br i1 %.135, label %B40.us, label %B40.preheader, !prof !0

B40.preheader:                                    ; preds = %B40.lr.ph
  %xtraiter = and i64 %arg.n, 3
  %0 = icmp ult i64 %arg.n, 4
  br i1 %0, label %B40.epil, label %B40.preheader.new

B40.preheader.new:                                ; preds = %B40.preheader
  %unroll_iter = and i64 %arg.n, 9223372036854775804
  br label %B40

B40.us:                                           ; preds = %B40.lr.ph
  store ptr @.const.picklebuf.4b35ba8af2682dbaf044af47e894dd2cb1385034, ptr %excinfo, align 8, !numba_exception_output !1
  br label %common.ret

B40:                                              ; preds = %68, %B40.preheader.new
  %s.2.051 = phi i64 [ 0, %B40.preheader.new ], [ %.176.3, %68 ]
  %.984749 = phi i64 [ 0, %B40.preheader.new ], [ %.105.3, %68 ]
  %1 = add i64 %.984749, 1
  %.130 = mul nuw nsw i64 %.984749, %.984749
  %2 = or i64 %.130, %.132
  %3 = and i64 %2, -4294967296
  %4 = icmp eq i64 %3, 0
  br i1 %4, label %5, label %12

5:                                                ; preds = %B40
  %6 = trunc i64 %.132 to i32
  %7 = trunc i64 %.130 to i32
  %8 = udiv i32 %7, %6
  %9 = urem i32 %7, %6
  %10 = zext i32 %8 to i64
  %11 = zext i32 %9 to i64
  br label %15

12:                                               ; preds = %B40
  %13 = sdiv i64 %.130, %.132
  %14 = srem i64 %.130, %.132
  br label %15

15:                                               ; preds = %12, %5
  %16 = phi i64 [ %10, %5 ], [ %13, %12 ]
  %17 = phi i64 [ %11, %5 ], [ %14, %12 ]
  %18 = icmp ult i64 %arg.n, 3
  %.157 = icmp ne i64 %17, 0
  %.158 = and i1 %18, %.157
  %.163 = sext i1 %.158 to i64
  %.142.1 = add i64 %16, %s.2.051
  %.176 = add i64 %.142.1, %.163
  %19 = add i64 %.984749, 2
  %.130.1 = mul nuw nsw i64 %1, %1
  %20 = or i64 %.130.1, %.132
  %21 = and i64 %20, -4294967296
  %22 = icmp eq i64 %21, 0
  br i1 %22, label %23, label %30

23:                                               ; preds = %15
  %24 = trunc i64 %.132 to i32
  %25 = trunc i64 %.130.1 to i32
  %26 = udiv i32 %25, %24
  %27 = urem i32 %25, %24
  %28 = zext i32 %26 to i64
  %29 = zext i32 %27 to i64
  br label %33

30:                                               ; preds = %15
  %31 = sdiv i64 %.130.1, %.132
  %32 = srem i64 %.130.1, %.132
  br label %33

33:                                               ; preds = %30, %23
  %34 = phi i64 [ %28, %23 ], [ %31, %30 ]
  %35 = phi i64 [ %29, %23 ], [ %32, %30 ]
  %36 = icmp ult i64 %arg.n, 3
  %.157.1 = icmp ne i64 %35, 0
  %.158.1 = and i1 %36, %.157.1
  %.163.1 = sext i1 %.158.1 to i64
  %.142.1.1 = add i64 %34, %.176
  %.176.1 = add i64 %.142.1.1, %.163.1
  %37 = add i64 %.984749, 3
  %.130.2 = mul nuw nsw i64 %19, %19
  %38 = or i64 %.130.2, %.132
  %39 = and i64 %38, -4294967296
  %40 = icmp eq i64 %39, 0
  br i1 %40, label %41, label %48

41:                                               ; preds = %33
  %42 = trunc i64 %.132 to i32
  %43 = trunc i64 %.130.2 to i32
  %44 = udiv i32 %43, %42
  %45 = urem i32 %43, %42
  %46 = zext i32 %44 to i64
  %47 = zext i32 %45 to i64
  br label %51

48:                                               ; preds = %33
  %49 = sdiv i64 %.130.2, %.132
  %50 = srem i64 %.130.2, %.132
  br label %51

51:                                               ; preds = %48, %41
  %52 = phi i64 [ %46, %41 ], [ %49, %48 ]
  %53 = phi i64 [ %47, %41 ], [ %50, %48 ]
  %54 = icmp ult i64 %arg.n, 3
  %.157.2 = icmp ne i64 %53, 0
  %.158.2 = and i1 %54, %.157.2
  %.163.2 = sext i1 %.158.2 to i64
  %.142.1.2 = add i64 %52, %.176.1
  %.176.2 = add i64 %.142.1.2, %.163.2
  %.105.3 = add nuw nsw i64 %.984749, 4
  %.130.3 = mul nuw nsw i64 %37, %37
  %55 = or i64 %.130.3, %.132
  %56 = and i64 %55, -4294967296
  %57 = icmp eq i64 %56, 0
  br i1 %57, label %58, label %65

58:                                               ; preds = %51
  %59 = trunc i64 %.132 to i32
  %60 = trunc i64 %.130.3 to i32
  %61 = udiv i32 %60, %59
  %62 = urem i32 %60, %59
  %63 = zext i32 %61 to i64
  %64 = zext i32 %62 to i64
  br label %68

65:                                               ; preds = %51
  %66 = sdiv i64 %.130.3, %.132
  %67 = srem i64 %.130.3, %.132
  br label %68

68:                                               ; preds = %65, %58
  %69 = phi i64 [ %63, %58 ], [ %66, %65 ]
  %70 = phi i64 [ %64, %58 ], [ %67, %65 ]
  %71 = icmp ult i64 %arg.n, 3
  %.157.3 = icmp ne i64 %70, 0
  %.158.3 = and i1 %71, %.157.3
  %.163.3 = sext i1 %.158.3 to i64
  %.142.1.3 = add i64 %69, %.176.2
  %.176.3 = add i64 %.142.1.3, %.163.3
  %niter.ncmp.3 = icmp eq i64 %unroll_iter, %.105.3
  br i1 %niter.ncmp.3, label %B72.loopexit.unr-lcssa, label %B40

common.ret:                                       ; preds = %B40.us, %B72
  %common.ret.op = phi i32 [ 0, %B72 ], [ 1, %B40.us ]
  ret i32 %common.ret.op

B72.loopexit.unr-lcssa:                           ; preds = %68
  %lcmp.mod.not = icmp eq i64 %xtraiter, 0
  br i1 %lcmp.mod.not, label %B72, label %B40.epil

B40.epil:                                         ; preds = %B40.preheader, %B72.loopexit.unr-lcssa, %85
  %lsr.iv = phi i64 [ %lsr.iv.next, %85 ], [ %xtraiter, %B40.preheader ], [ %xtraiter, %B72.loopexit.unr-lcssa ]
  %s.2.051.epil = phi i64 [ %.176.epil, %85 ], [ 0, %B40.preheader ], [ %.176.3, %B72.loopexit.unr-lcssa ]
  %.984749.epil = phi i64 [ %.105.epil, %85 ], [ 0, %B40.preheader ], [ %.105.3, %B72.loopexit.unr-lcssa ]
  %.105.epil = add nuw nsw i64 %.984749.epil, 1
  %.130.epil = mul nuw nsw i64 %.984749.epil, %.984749.epil
  %72 = or i64 %.130.epil, %.132
  %73 = and i64 %72, -4294967296
  %74 = icmp eq i64 %73, 0
  br i1 %74, label %75, label %82

75:                                               ; preds = %B40.epil
  %76 = trunc i64 %.132 to i32
  %77 = trunc i64 %.130.epil to i32
  %78 = udiv i32 %77, %76
  %79 = urem i32 %77, %76
  %80 = zext i32 %78 to i64
  %81 = zext i32 %79 to i64
  br label %85

82:                                               ; preds = %B40.epil
  %83 = sdiv i64 %.130.epil, %.132
  %84 = srem i64 %.130.epil, %.132
  br label %85

85:                                               ; preds = %82, %75
  %86 = phi i64 [ %80, %75 ], [ %83, %82 ]
  %87 = phi i64 [ %81, %75 ], [ %84, %82 ]
  %88 = icmp ult i64 %arg.n, 3
  %.157.epil = icmp ne i64 %87, 0
  %.158.epil = and i1 %88, %.157.epil
  %.163.epil = sext i1 %.158.epil to i64
  %.142.1.epil = add i64 %86, %s.2.051.epil
  %.176.epil = add i64 %.142.1.epil, %.163.epil
  %lsr.iv.next = add nsw i64 %lsr.iv, -1
  %epil.iter.cmp.not = icmp eq i64 %lsr.iv.next, 0
  br i1 %epil.iter.cmp.not, label %B72, label %B40.epil, !llvm.loop !2

B72:                                              ; preds = %85, %B72.loopexit.unr-lcssa, %B0.endif
  %s.2.0.lcssa = phi i64 [ 0, %B0.endif ], [ %.176.3, %B72.loopexit.unr-lcssa ], [ %.176.epil, %85 ]
  store i64 %s.2.0.lcssa, ptr %retptr, align 8
  br label %common.ret
}

define ptr @_ZN7cpython8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx(ptr readnone captures(none) %py_closure, ptr %py_args, ptr readnone captures(none) %py_kws) local_unnamed_addr {
entry:
  %.5 = alloca ptr, align 8
  %.6 = call i32 (ptr, ptr, i64, i64, ...) @PyArg_UnpackTuple(ptr %py_args, ptr nonnull @.const.tri, i64 1, i64 1, ptr nonnull %.5)
  %.7 = icmp eq i32 %.6, 0
  %.34 = alloca i64, align 8
  %excinfo = alloca ptr, align 8
  store ptr null, ptr %excinfo, align 8
  br i1 %.7, label %common.ret, label %entry.endif, !prof !0

common.ret:                                       ; preds = %entry.endif.endif.endif.endif.endif.if.endif.if, %entry.endif.endif.endif.endif.endif.if.endif, %entry.endif.endif.endif, %entry, %entry.endif.endif.endif.endif.endif.if.if.if, %entry.endif.endif.endif.endif.if.endif, %entry.endif.if
  %common.ret.op = phi ptr [ null, %entry.endif.endif.endif.endif.endif.if.if.if ], [ null, %entry ], [ null, %entry.endif.if ], [ null, %entry.endif.endif.endif.endif.endif.if.endif ], [ %.55, %entry.endif.endif.endif.endif.if.endif ], [ null, %entry.endif.endif.endif ], [ null, %entry.endif.endif.endif.endif.endif.if.endif.if ]
  ret ptr %common.ret.op

entry.endif:                                      ; preds = %entry
  %.11 = load ptr, ptr @_ZN08NumbaEnv8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx, align 8
  %.14 = icmp eq ptr %.11, null
  br i1 %.14, label %entry.endif.if, label %entry.endif.endif, !prof !0

entry.endif.if:                                   ; preds = %entry.endif
  call void @PyErr_SetString(ptr nonnull @PyExc_RuntimeError, ptr nonnull @".const.missing Environment: _ZN08NumbaEnv8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx")
  br label %common.ret

entry.endif.endif:                                ; preds = %entry.endif
  %.18 = load ptr, ptr %.5, align 8
  %.21 = call ptr @PyNumber_Long(ptr %.18)
  %.22.not = icmp eq ptr %.21, null
  br i1 %.22.not, label %entry.endif.endif.endif, label %entry.endif.endif.if, !prof !0

entry.endif.endif.if:                             ; preds = %entry.endif.endif
  %.24 = call i64 @PyLong_AsLongLong(ptr nonnull %.21)
  call void @Py_DecRef(ptr nonnull %.21)
  br label %entry.endif.endif.endif

entry.endif.endif.endif:                          ; preds = %entry.endif.endif.if, %entry.endif.endif
  %.19.0 = phi i64 [ %.24, %entry.endif.endif.if ], [ 0, %entry.endif.endif ]
  %.29 = call ptr @PyErr_Occurred()
  %.30.not = icmp eq ptr %.29, null
  br i1 %.30.not, label %entry.endif.endif.endif.endif, label %common.ret, !prof !4

entry.endif.endif.endif.endif:                    ; preds = %entry.endif.endif.endif
  store i64 0, ptr %.34, align 8
  %.38 = call i32 @_ZN8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx(ptr nonnull %.34, ptr nonnull %excinfo, i64 %.19.0) #2
  %.39 = load ptr, ptr %excinfo, align 8
  %cond = icmp eq i32 %.38, 0
  br i1 %cond, label %entry.endif.endif.endif.endif.if.endif, label %entry.endif.endif.endif.endif.endif.if, !prof !5

entry.endif.endif.endif.endif.if.endif:           ; preds = %entry.endif.endif.endif.endif
  %.48 = load i64, ptr %.34, align 8
  %.55 = call ptr @PyLong_FromLongLong(i64 %.48)
  br label %common.ret

entry.endif.endif.endif.endif.endif.if:           ; preds = %entry.endif.endif.endif.endif
  call void @PyErr_Clear()
  %.62 = load { ptr, i32, ptr, ptr, i32 }, ptr %.39, align 8
  %.63 = extractvalue { ptr, i32, ptr, ptr, i32 } %.62, 4
  %.64 = icmp sgt i32 %.63, 0
  %.67 = extractvalue { ptr, i32, ptr, ptr, i32 } %.62, 0
  %.69 = extractvalue { ptr, i32, ptr, ptr, i32 } %.62, 1
  br i1 %.64, label %entry.endif.endif.endif.endif.endif.if.if, label %entry.endif.endif.endif.endif.endif.if.else

entry.endif.endif.endif.endif.endif.if.if:        ; preds = %entry.endif.endif.endif.endif.endif.if
  %.70 = sext i32 %.69 to i64
  %.71 = call ptr @PyBytes_FromStringAndSize(ptr %.67, i64 %.70)
  %.72 = load { ptr, i32, ptr, ptr, i32 }, ptr %.39, align 8
  %.73 = extractvalue { ptr, i32, ptr, ptr, i32 } %.72, 2
  %.75 = extractvalue { ptr, i32, ptr, ptr, i32 } %.72, 3
  %.77 = call ptr %.75(ptr %.73)
  %.78 = icmp eq ptr %.77, null
  br i1 %.78, label %entry.endif.endif.endif.endif.endif.if.if.if, label %entry.endif.endif.endif.endif.endif.if.if.endif, !prof !0

entry.endif.endif.endif.endif.endif.if.else:      ; preds = %entry.endif.endif.endif.endif.endif.if
  %.91 = extractvalue { ptr, i32, ptr, ptr, i32 } %.62, 2
  %.92 = call ptr @numba_unpickle(ptr %.67, i32 %.69, ptr %.91)
  br label %entry.endif.endif.endif.endif.endif.if.endif

entry.endif.endif.endif.endif.endif.if.endif:     ; preds = %entry.endif.endif.endif.endif.endif.if.if.endif, %entry.endif.endif.endif.endif.endif.if.else
  %.94 = phi ptr [ %.82, %entry.endif.endif.endif.endif.endif.if.if.endif ], [ %.92, %entry.endif.endif.endif.endif.endif.if.else ]
  %.95.not = icmp eq ptr %.94, null
  br i1 %.95.not, label %common.ret, label %entry.endif.endif.endif.endif.endif.if.endif.if, !prof !0

entry.endif.endif.endif.endif.endif.if.if.if:     ; preds = %entry.endif.endif.endif.endif.endif.if.if
  call void @PyErr_SetString(ptr nonnull @PyExc_RuntimeError, ptr nonnull @".const.Error creating Python tuple from runtime exception arguments")
  br label %common.ret

entry.endif.endif.endif.endif.endif.if.if.endif:  ; preds = %entry.endif.endif.endif.endif.endif.if.if
  %.82 = call ptr @numba_runtime_build_excinfo_struct(ptr %.71, ptr nonnull %.77)
  call void @NRT_Free(ptr nonnull %.39)
  br label %entry.endif.endif.endif.endif.endif.if.endif

entry.endif.endif.endif.endif.endif.if.endif.if:  ; preds = %entry.endif.endif.endif.endif.endif.if.endif
  call void @numba_do_raise(ptr nonnull %.94)
  br label %common.ret
}

declare i32 @PyArg_UnpackTuple(ptr, ptr, i64, i64, ...) local_unnamed_addr

declare void @PyErr_SetString(ptr, ptr) local_unnamed_addr

declare ptr @PyNumber_Long(ptr) local_unnamed_addr

declare i64 @PyLong_AsLongLong(ptr) local_unnamed_addr

declare void @Py_DecRef(ptr) local_unnamed_addr

declare ptr @PyErr_Occurred() local_unnamed_addr

declare ptr @PyLong_FromLongLong(i64) local_unnamed_addr

declare void @PyErr_Clear() local_unnamed_addr

declare ptr @PyBytes_FromStringAndSize(ptr, i64) local_unnamed_addr

declare ptr @numba_unpickle(ptr, i32, ptr) local_unnamed_addr

declare ptr @numba_runtime_build_excinfo_struct(ptr, ptr) local_unnamed_addr

declare void @NRT_Free(ptr) local_unnamed_addr

declare void @numba_do_raise(ptr) local_unnamed_addr

define i64 @cfunc._ZN8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx(i64 %.1) local_unnamed_addr {
entry:
  %.3 = alloca i64, align 8
  store i64 0, ptr %.3, align 8
  %excinfo = alloca ptr, align 8
  store ptr null, ptr %excinfo, align 8
  %.7 = call i32 @_ZN8__main__3triB2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx(ptr nonnull %.3, ptr nonnull %excinfo, i64 %.1) #2
  %.8 = load ptr, ptr %excinfo, align 8
  %.17 = load i64, ptr %.3, align 8
  %.19 = alloca i32, align 4
  store i32 0, ptr %.19, align 4
  %cond = icmp eq i32 %.7, 0
  br i1 %cond, label %common.ret, label %entry.if.if, !prof !5

common.ret:                                       ; preds = %entry, %.22, %entry.if.if.if.if
  %common.ret.op = phi i64 [ 0, %entry.if.if.if.if ], [ %.17, %.22 ], [ %.17, %entry ]
  ret i64 %common.ret.op

.22:                                              ; preds = %entry.if.if.endif, %entry.if.if.endif.if
  %.70 = call ptr @PyUnicode_FromString(ptr nonnull @".const.<numba.core.cpu.CPUContext>")
  call void @PyErr_WriteUnraisable(ptr %.70)
  call void @Py_DecRef(ptr %.70)
  call void @numba_gil_release(ptr nonnull %.19)
  br label %common.ret

entry.if.if:                                      ; preds = %entry
  call void @numba_gil_ensure(ptr nonnull %.19)
  call void @PyErr_Clear()
  %.25 = load { ptr, i32, ptr, ptr, i32 }, ptr %.8, align 8
  %.26 = extractvalue { ptr, i32, ptr, ptr, i32 } %.25, 4
  %.27 = icmp sgt i32 %.26, 0
  %.30 = extractvalue { ptr, i32, ptr, ptr, i32 } %.25, 0
  %.32 = extractvalue { ptr, i32, ptr, ptr, i32 } %.25, 1
  br i1 %.27, label %entry.if.if.if, label %entry.if.if.else

entry.if.if.if:                                   ; preds = %entry.if.if
  %.33 = sext i32 %.32 to i64
  %.34 = call ptr @PyBytes_FromStringAndSize(ptr %.30, i64 %.33)
  %.35 = load { ptr, i32, ptr, ptr, i32 }, ptr %.8, align 8
  %.36 = extractvalue { ptr, i32, ptr, ptr, i32 } %.35, 2
  %.38 = extractvalue { ptr, i32, ptr, ptr, i32 } %.35, 3
  %.40 = call ptr %.38(ptr %.36)
  %.41 = icmp eq ptr %.40, null
  br i1 %.41, label %entry.if.if.if.if, label %entry.if.if.if.endif, !prof !0

entry.if.if.else:                                 ; preds = %entry.if.if
  %.54 = extractvalue { ptr, i32, ptr, ptr, i32 } %.25, 2
  %.55 = call ptr @numba_unpickle(ptr %.30, i32 %.32, ptr %.54)
  br label %entry.if.if.endif

entry.if.if.endif:                                ; preds = %entry.if.if.if.endif, %entry.if.if.else
  %.57 = phi ptr [ %.45, %entry.if.if.if.endif ], [ %.55, %entry.if.if.else ]
  %.58.not = icmp eq ptr %.57, null
  br i1 %.58.not, label %.22, label %entry.if.if.endif.if, !prof !0

entry.if.if.if.if:                                ; preds = %entry.if.if.if
  call void @PyErr_SetString(ptr nonnull @PyExc_RuntimeError, ptr nonnull @".const.Error creating Python tuple from runtime exception arguments.1")
  br label %common.ret

entry.if.if.if.endif:                             ; preds = %entry.if.if.if
  %.45 = call ptr @numba_runtime_build_excinfo_struct(ptr %.34, ptr nonnull %.40)
  call void @NRT_Free(ptr nonnull %.8)
  br label %entry.if.if.endif

entry.if.if.endif.if:                             ; preds = %entry.if.if.endif
  call void @numba_do_raise(ptr nonnull %.57)
  br label %.22
}

declare void @numba_gil_ensure(ptr) local_unnamed_addr

declare ptr @PyUnicode_FromString(ptr) local_unnamed_addr

declare void @PyErr_WriteUnraisable(ptr) local_unnamed_addr

declare void @numba_gil_release(ptr) local_unnamed_addr

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write)
declare void @llvm.assume(i1 noundef) #1

attributes #0 = { nofree norecurse nosync nounwind memory(argmem: write) }
attributes #1 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write) }
attributes #2 = { noinline }

!0 = !{!"branch_weights", i32 1, i32 99}
!1 = !{i1 true}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
!4 = !{!"branch_weights", i32 99, i32 1}
!5 = !{!"branch_weights", i32 49, i32 1}
