"""One module a group. Each has `measure(options)`, which gives its figures."""
