package ndbridge.dataset

import ndbridge.NdbridgeException.{invalid, quoted}
import ndbridge.arrays.{Conversion, Text}

private[ndbridge] final case class WriteSettings(
    mode: String = "error",
    conversion: Conversion = Conversion(),
    shardBytes: Long = 128L << 20,
    commitId: Option[String] = None,
    singleWriter: Boolean = false
) {
  if (!Set("error", "overwrite", "append", "ignore")(mode))
    invalid(s"mode must be one of error, overwrite, append, ignore, found ${quoted(mode)}")
  if (shardBytes < 1) invalid(s"shard_bytes must be at least 1, found $shardBytes")
  if (commitId.exists(Text.utf8(_).isEmpty)) invalid("commit_id must not be empty")
}
