"""What reads shards to change or sum up a table."""
