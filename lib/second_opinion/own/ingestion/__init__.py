"""Turn what `readers` gives into a study's samples. `own.read` is the entry point.

1. `table_sources` opens the study's tables, and `class_directories` lists its images by class.
2. `table_data` and `image_data` assign the role of each column or directory, by the `read_options`.
3. `sample_index` creates the index of labels, with the split that `train_test_split` reads.
4. `patient_ids` groups the samples by their ids, and `patient_detection` infers patients where there are none.
"""
