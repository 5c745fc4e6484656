"""Charts of computed results, their theme, and their export to SVG.

A figure's label is its alt text. Colours refer to the theme's palette, so drawing happens under `style.use_style`,
which `deferred.defer_drawing` applies.
"""
