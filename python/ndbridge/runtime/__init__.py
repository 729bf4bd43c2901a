"""What any program needs of its machine: threads, locks, disks and paths."""
