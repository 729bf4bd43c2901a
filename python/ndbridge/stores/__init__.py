"""Where a dataset is kept: local disks, object stores and HDFS."""
