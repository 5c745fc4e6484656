"""A file in, a typed table or an image array out. This package knows nothing of studies, splits or models.

A table passes through these stages, in order:

1. `inputs` accepts a path or in-memory data, and `tables` selects the parser for a file's format.
2. `delimited` and `workbooks` parse it, with the header row that `headers` detects, into a `cells.Table` of text.
3. `column_kinds` infers each column's kind, with `cell_text` for missing values and letter case.
4. `schema` resolves the formats of `numbers` and `dates` across columns, and records every decision in a `Schema`.
5. `columns` encodes each cell as a number, by the schema alone.

Images pass through these:

1. `image_files` finds them in a directory, and `image_lists` in a table of paths.
2. `decoding` and `dicom` decode a file to its stored values.
3. `image_statistics` measures the dataset's colour and value ranges, which give its `Rendering`.
4. `pixel_scaling` converts the values to uint8 by that rendering, and `pixels` resizes them.
5. `images` runs stages 2 and 4 on many files in parallel.

`class_names` holds the bundled datasets' class names, and `labels` infers the positive class from names.
"""
