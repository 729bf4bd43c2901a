package ndbridge

import scala.annotation.varargs

import ndbridge.internal.arrays.Conversion
import ndbridge.internal.dataset.{Condition, ReadSettings, ReadView}
import ndbridge.internal.table.{Settings, WriteSettings}

/** The options of `NdDataset.write`. Each method returns a changed copy. */
final class WriteOptions private (private[ndbridge] val settings: WriteSettings) {
  def this() = this(WriteSettings())

  /** "error" (the default), "overwrite", "append", "replace" or "ignore". */
  def mode(mode: String): WriteOptions = this.mode(Settings.mode(mode))
  def mode(mode: WriteMode): WriteOptions = new WriteOptions(settings.copy(mode = mode))
  def shardBytes(bytes: Long): WriteOptions = new WriteOptions(settings.copy(shardBytes = bytes))

  /** A write whose id is in the dataset's history already does nothing. */
  def commitId(id: String): WriteOptions = new WriteOptions(settings.copy(commitId = Some(id)))

  /** With the mode "replace", swaps exactly the partitions for which this holds too, even for no
    * rows. A row outside them is an error. The arguments are those of `OpenOptions.filter`.
    */
  @varargs def replaceWhere(column: String, operator: String, values: Any*): WriteOptions = {
    val condition = Condition.of(column, operator, values)
    new WriteOptions(settings.copy(replaceWhere = settings.replaceWhere :+ condition))
  }

  /** With the mode "replace" or "overwrite", throws `ConflictException` if a commit after this
    * version changed rows that the write would drop.
    */
  def ifVersion(version: Long): WriteOptions =
    new WriteOptions(settings.copy(ifVersion = Some(version)))

  /** Allows a store that cannot keep two writers apart. */
  def singleWriter(): WriteOptions = new WriteOptions(settings.copy(singleWriter = true))

  /** "zstd" or "none". By default it is as the dataset has it, and none for a new one. */
  def compression(compression: String): WriteOptions =
    this.compression(Settings.compression(compression))
  def compression(compression: Compression): WriteOptions =
    new WriteOptions(settings.copy(compression = Some(compression)))

  /** Fixed by the first commit or an overwrite. Appends inherit it. */
  @varargs def partitionBy(columns: String*): WriteOptions =
    new WriteOptions(settings.copy(partitionBy = Some(columns.toVector)))

  /** "strict" (the default), or "merge", under which a column is null where rows lack it. */
  def schemaMode(mode: String): WriteOptions = schemaMode(Settings.schemaMode(mode))
  def schemaMode(mode: SchemaMode): WriteOptions = new WriteOptions(
    settings.copy(schemaMode = mode)
  )

  def dtype(column: String, dtype: ElementType): WriteOptions = this.dtype(column, dtype.name)
  def dtype(column: String, dtype: String): WriteOptions =
    converting(_.dtype(column, dtype))

  /** "dense", "sparse" or "ragged". */
  def layout(column: String, layout: String): WriteOptions =
    this.layout(column, Settings.layout(layout))
  def layout(column: String, layout: Layout): WriteOptions =
    converting(_.layout(column, layout))

  /** The shape of one row. */
  @varargs def shape(column: String, shape: Long*): WriteOptions =
    converting(_.shape(column, shape))

  private def converting(change: Conversion => Conversion) =
    new WriteOptions(settings.copy(conversion = change(settings.conversion)))
}

/** The options of `NdDataset.open`. Each method returns a changed copy. */
final class OpenOptions private (
    private[ndbridge] val settings: ReadSettings,
    private[ndbridge] val view: ReadView,
    private[ndbridge] val tag: Option[String]
) {
  def this() = this(ReadSettings(), ReadView(), None)

  def version(version: Long): OpenOptions =
    new OpenOptions(settings.copy(version = Some(version)), view, None)

  /** The version that has this tag when the dataset is opened. */
  def version(tag: String): OpenOptions = new OpenOptions(settings, view, Some(String.valueOf(tag)))

  /** The heap that one read of compressed shards may take; by default 4 GiB, and never more than a
    * quarter of the heap. What is decoded beyond that goes into temporary files. It also bounds
    * the disk that bytes fetched from a bucket take, beside the window in use.
    */
  def cacheBytes(bytes: Long): OpenOptions = reading(settings.copy(cacheBytes = bytes))

  /** Keeps only the rows for which this holds too. The operator is one of `= != < <= > >=` with one
    * value, or `in` or `not in` with any number. Values compare exactly, whatever their type. A
    * null matches only `is` with the value null, and `is not` matches all other rows.
    */
  @varargs def filter(column: String, operator: String, values: Any*): OpenOptions = {
    val condition = Condition.of(column, operator, values)
    reading(settings.copy(conditions = settings.conditions :+ condition))
  }

  /** A setting for an `s3://` URL, such as "region" or "endpoint", under Python's name for it. */
  def storageOption(key: String, value: String): OpenOptions =
    reading(settings.copy(storageOptions = settings.storageOptions + (key -> value)))

  /** False skips the checksums of the data. */
  def verify(verify: Boolean): OpenOptions = reading(settings.copy(verify = verify))

  /** Shows a column's nulls, at any depth, as this value. An array fills a whole vector or list, and
    * a map fills the fields of a struct. This comes before `dtype`, `layout` and `shape`.
    */
  def fill(column: String, value: Any): OpenOptions =
    new OpenOptions(settings, view.filling(column, NdData.toNode(value)), tag)

  // These convert a column as it is read, as those of `WriteOptions` do as it is written.
  def dtype(column: String, dtype: ElementType): OpenOptions = this.dtype(column, dtype.name)
  def dtype(column: String, dtype: String): OpenOptions = converting(_.dtype(column, dtype))
  def layout(column: String, layout: String): OpenOptions =
    this.layout(column, Settings.layout(layout))
  def layout(column: String, layout: Layout): OpenOptions = converting(_.layout(column, layout))
  @varargs def shape(column: String, shape: Long*): OpenOptions = converting(_.shape(column, shape))

  private def reading(next: ReadSettings) = new OpenOptions(next, view, tag)
  private def converting(change: Conversion => Conversion) =
    new OpenOptions(settings, view.copy(conversion = change(view.conversion)), tag)
}
