"""Transformations, one a file; `pipelines` lists them and `manager` runs them."""
