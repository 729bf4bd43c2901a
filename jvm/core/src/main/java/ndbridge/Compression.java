package ndbridge;

/** How a file or a shard stores its arrays. */
public enum Compression {
  /** As they are, so that they can be mapped. */
  NONE,
  /** Encoded and compressed, wherever that makes them smaller. */
  ZSTD
}
