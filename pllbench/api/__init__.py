"""The Python API. Users import its names from `pllbench` itself."""
