"""A Griffe extension that shows each signature as its caller writes it.

`**options: Unpack[Options]` becomes one keyword parameter for each option, and private parameters
are left out. Griffe's own `unpack_typeddict` would take the options' descriptions from the
`TypedDict`, but an editor's hover shows only the function's docstring, so we keep them there.
"""

import griffe


class Signatures(griffe.Extension):
    def on_function(self, *, func, **_):
        public = (one for one in func.parameters if not one.name.startswith("_"))
        func.parameters = griffe.Parameters(*(new for one in public for new in _unpack(func, one)))


def _unpack(function, parameter):
    annotation = parameter.annotation
    if getattr(annotation, "canonical_path", None) != "typing.Unpack":
        return [parameter]
    options = function.modules_collection[annotation.slice.canonical_path].attributes
    keyword = griffe.ParameterKind.keyword_only
    return [
        griffe.Parameter(name, annotation=option.annotation, kind=keyword, default="...")
        for name, option in options.items()
    ]
