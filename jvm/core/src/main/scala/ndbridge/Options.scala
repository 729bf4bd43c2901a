package ndbridge

import scala.annotation.varargs

import ndbridge.arrays.Conversion
import ndbridge.dataset.WriteSettings

/** The options of `NdDataset.write`. Each method returns a changed copy. */
final class WriteOptions private (private[ndbridge] val settings: WriteSettings) {
  def this() = this(WriteSettings())

  /** "error" (the default), "overwrite", "append" or "ignore". */
  def mode(mode: String): WriteOptions = new WriteOptions(settings.copy(mode = mode))
  def shardBytes(bytes: Long): WriteOptions = new WriteOptions(settings.copy(shardBytes = bytes))

  /** A write whose id is in the dataset's history already does nothing. */
  def commitId(id: String): WriteOptions = new WriteOptions(settings.copy(commitId = Some(id)))

  /** Allows a store that cannot keep two writers apart. */
  def singleWriter(): WriteOptions = new WriteOptions(settings.copy(singleWriter = true))

  def dtype(column: String, dtype: String): WriteOptions =
    converting(c => c.copy(dtypes = c.dtypes + (column -> dtype)))

  /** "dense", "sparse" or "ragged". */
  def layout(column: String, layout: String): WriteOptions =
    converting(c => c.copy(layouts = c.layouts + (column -> layout)))

  /** The shape of one row. */
  @varargs def shape(column: String, shape: Long*): WriteOptions =
    converting(c => c.copy(shapes = c.shapes + (column -> shape.toVector)))

  private def converting(change: Conversion => Conversion) =
    new WriteOptions(settings.copy(conversion = change(settings.conversion)))
}

/** The options of `NdDataset.open`. Each method returns a changed copy. */
final class OpenOptions private (
    private[ndbridge] val pinned: Option[Long],
    private[ndbridge] val verifies: Boolean
) {
  def this() = this(None, true)

  def version(version: Long): OpenOptions = new OpenOptions(Some(version), verifies)

  /** False skips the checksums of the data. */
  def verify(verify: Boolean): OpenOptions = new OpenOptions(pinned, verify)
}
