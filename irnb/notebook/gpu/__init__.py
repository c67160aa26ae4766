"""`%%kernel`, and the views of GPU kernels."""
