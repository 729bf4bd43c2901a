package ndbridge

import scala.annotation.varargs

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Conversion
import ndbridge.internal.stores.StoreSettings
import ndbridge.internal.table.{Condition, Settings, WriteSettings}
import ndbridge.internal.read.{ReadSettings, ReadView}

/** The options of `NdDataset.write`, of which `delete`, `vacuum` and `NdFile.save` take a few.
  * Options are immutable: each method returns a changed copy, so chain the calls or keep the result.
  *
  * {{{
  * val options = new WriteOptions().mode(WriteMode.APPEND).partitionBy("day")
  * NdDataset.write("train", table, options.commitId("2026-01-31"))
  * }}}
  */
final class WriteOptions private (
    private[ndbridge] val settings: WriteSettings,
    private[ndbridge] val storage: ReadSettings
) {

  /** The defaults. */
  def this() = this(WriteSettings(), ReadSettings())

  /** The mode by its name: "error", "overwrite", "append", "replace" or "ignore". */
  def mode(mode: String): WriteOptions = this.mode(Settings.mode(mode))

  /** What to do if there is a dataset already. The default is `ERROR`. */
  def mode(mode: WriteMode): WriteOptions = writing(settings.copy(mode = mode))

  /** About how many bytes a shard holds before compression. The default is 128 MiB. */
  def shardBytes(bytes: Long): WriteOptions = writing(settings.copy(shardBytes = bytes))

  /** A write whose id is in the dataset's history already does nothing. The default is random. */
  def commitId(id: String): WriteOptions = writing(settings.copy(commitId = Some(id)))

  /** With the mode "replace", swaps exactly the partitions for which this holds too, even for no
    * rows. A row outside them is an error. The arguments are those of `OpenOptions.filter`.
    */
  @varargs def replaceWhere(column: String, operator: String, values: Any*): WriteOptions = {
    val condition = Condition.of(column, operator, values)
    writing(settings.copy(replaceWhere = settings.replaceWhere :+ condition))
  }

  /** With the mode "replace" or "overwrite", the write throws [[ConflictException]] if a commit after
    * this version changed rows that it would drop. If the rows are an [[NdDataset]] of the same path
    * that was opened with no version, the default is its version.
    */
  def ifVersion(version: Long): WriteOptions = writing(settings.copy(ifVersion = Some(version)))

  /** Promises that nobody else writes there, which allows a store that cannot keep writers apart. */
  def singleWriter(): WriteOptions = writing(settings.copy(singleWriter = true))

  /** A setting for an `s3://` URL, as in `OpenOptions.storageOption`. */
  def storageOption(key: String, value: String): WriteOptions =
    new WriteOptions(settings, storage.withStorageOption(key, value))

  /** The compression by its name: "zstd" or "none". */
  def compression(compression: String): WriteOptions =
    this.compression(Settings.compression(compression))

  /** By default it is as the dataset has it. A new dataset has `ZSTD` in a bucket, and otherwise
    * `NONE`, as a file has.
    */
  def compression(compression: Compression): WriteOptions =
    writing(settings.copy(compression = Some(compression)))

  /** Keeps rows in separate shards by these columns of text, integers, booleans or dates. Later
    * writes inherit them. Only an overwrite can change them, and with no columns ends the partitioning.
    */
  @varargs def partitionBy(columns: String*): WriteOptions =
    writing(settings.copy(partitionBy = Some(columns.toVector)))

  /** The schema mode by its name: "strict" or "merge". */
  def schemaMode(mode: String): WriteOptions = schemaMode(Settings.schemaMode(mode))

  /** `STRICT`, the default, refuses other columns. Under `MERGE`, one is null where rows lack it. */
  def schemaMode(mode: SchemaMode): WriteOptions = writing(settings.copy(schemaMode = mode))

  /** Stores a column's elements as this type. Appends inherit this, as they do `layout` and `shape`. */
  def dtype(column: String, dtype: ElementType): WriteOptions = this.dtype(column, dtype.name)

  /** The element type by its name, such as "float32". */
  def dtype(column: String, dtype: String): WriteOptions = converting(_.dtype(column, dtype))

  /** The layout by its name: "dense", "sparse" or "ragged". */
  def layout(column: String, layout: String): WriteOptions =
    this.layout(column, Settings.layout(layout))

  /** Stores a column of vectors or lists in this layout. */
  def layout(column: String, layout: Layout): WriteOptions = converting(_.layout(column, layout))

  /** Stores each row of a column in this shape. */
  @varargs def shape(column: String, shape: Long*): WriteOptions =
    converting(_.shape(column, shape))

  /** For a call that writes no rows, and so would ignore most options. */
  private[ndbridge] def checkOnly(call: String, compresses: Boolean = false): Unit = {
    val compression = settings.compression.filter(_ => compresses)
    if (settings != WriteSettings(singleWriter = settings.singleWriter, compression = compression))
      invalid(
        s"$call takes only the options storageOption${if (compresses) ", compression" else ""} " +
          "and singleWriter; leave out the others"
      )
  }

  /** What `NdFile.save` takes of them. It throws if any other was given. */
  private[ndbridge] def ofFile: (StoreSettings, Compression) = {
    checkOnly("NdFile.save", compresses = true)
    (storage.store, settings.compression.getOrElse(Compression.NONE))
  }

  private def writing(next: WriteSettings) = new WriteOptions(next, storage)
  private def converting(change: Conversion => Conversion) =
    writing(settings.copy(conversion = change(settings.conversion)))
}

/** The options of `NdDataset.open`, of which `NdFile.load` takes a few. Options are immutable: each
  * method returns a changed copy, so chain the calls or keep the result.
  *
  * {{{
  * val options = new OpenOptions().filter("day", "in", Seq(1, 2)).fill("age", 0)
  * val dataset = NdDataset.open("train", options)
  * }}}
  */
final class OpenOptions private (
    private[ndbridge] val settings: ReadSettings,
    private[ndbridge] val view: ReadView,
    private[ndbridge] val tag: Option[String],
    private[ndbridge] val stacks: Map[String, Vector[String]]
) {

  /** The defaults. */
  def this() = this(ReadSettings(), ReadView(), None, Map.empty)

  /** The version with this number. The first is 1, and the default is the latest. */
  def version(version: Long): OpenOptions =
    new OpenOptions(settings.copy(version = Some(version)), view, None, stacks)

  /** The version that has this tag when the dataset is opened, or that this checkpoint was taken from. */
  def version(tag: String): OpenOptions =
    new OpenOptions(settings, view, Some(String.valueOf(tag)), stacks)

  /** Shows columns of numbers, booleans or dense vectors as one dense vector, in this order and in
    * their place. `dtype` and `fill` take its name, and `fill` a member's too. With no `dtype`, it has
    * the smallest type that holds every member exactly, or is refused. Filters and keys name members.
    *
    * {{{new OpenOptions().stack("dense", Seq("price", "age")).fill("dense", 0).dtype("dense", "float32")}}}
    */
  def stack(name: String, columns: scala.collection.Seq[String]): OpenOptions =
    if (columns.isEmpty) invalid(s"the stack ${quoted(name)} needs at least one column")
    else new OpenOptions(settings, view, tag, stacks + (name -> columns.toVector))

  /** The same, for a Java list. */
  def stack(name: String, columns: java.util.List[String]): OpenOptions =
    stack(name, Vector.tabulate(columns.size)(columns.get))

  /** The heap that one read of compressed shards may take; by default 4 GiB, and never more than a
    * quarter of the heap. What is decoded beyond that goes into temporary files. It also bounds
    * the disk that bytes fetched from a bucket take, beside the window in use.
    */
  def cacheBytes(bytes: Long): OpenOptions = reading(settings.copy(cacheBytes = bytes))

  /** Keeps only the rows for which this holds too. Values compare exactly, whatever their type.
    * All operators but `is` and `is not` see the value of `fill` in place of a null.
    *
    * @param column one of text, numbers, booleans or times, or any column for `is` and `is not`
    * @param operator `=`, `!=`, `<`, `<=`, `>` or `>=` with one value, or `in` or `not in` with any
    *   number. A null matches only `is` with the value null, and `is not` matches all other rows.
    * @param values for `in` and `not in`, also an array or a Scala or Java collection of them. A time
    *   is a `LocalDate`, `LocalDateTime`, `Instant`, `Duration`, `java.sql.Date`,
    *   `java.sql.Timestamp` or ISO 8601 text. An `Instant` or a `Timestamp` is taken in UTC.
    */
  @varargs def filter(column: String, operator: String, values: Any*): OpenOptions = {
    val condition = Condition.of(column, operator, values)
    reading(settings.copy(conditions = settings.conditions :+ condition))
  }

  /** A setting for an `s3://` URL, which any other path refuses. The AWS SDK finds what is left open.
    *
    * @param key "region", "endpoint", "access_key_id", "secret_access_key", "session_token",
    *   "profile", "skip_signature", "virtual_hosted_style_request" (both "false" by default), or
    *   "retry_seconds", for which a request is retried after its first failure (120 by default)
    */
  def storageOption(key: String, value: String): OpenOptions =
    reading(settings.withStorageOption(key, value))

  /** False skips the checksums of the data. The default is true. */
  def verify(verify: Boolean): OpenOptions = reading(settings.copy(verify = verify))

  /** Shows a column's nulls, at any depth, as this value. An array fills a whole vector or list, and
    * a map fills the fields of a struct. This comes before `dtype`, `layout` and `shape`.
    */
  def fill(column: String, value: Any): OpenOptions =
    new OpenOptions(settings, view.filling(column, NdData.toNode(value)), tag, stacks)

  /** Converts a column's elements to this type as they are read. */
  def dtype(column: String, dtype: ElementType): OpenOptions = this.dtype(column, dtype.name)

  /** The element type by its name, such as "float32". */
  def dtype(column: String, dtype: String): OpenOptions = converting(_.dtype(column, dtype))

  /** The layout by its name: "dense", "sparse" or "ragged". */
  def layout(column: String, layout: String): OpenOptions =
    this.layout(column, Settings.layout(layout))

  /** Shows a column of vectors or lists in this layout. */
  def layout(column: String, layout: Layout): OpenOptions = converting(_.layout(column, layout))

  /** Shows each row of a column in this shape. */
  @varargs def shape(column: String, shape: Long*): OpenOptions = converting(_.shape(column, shape))

  /** The store's settings and `verify`, which `NdFile.load` takes. It throws for any other. */
  private[ndbridge] def ofFile: (StoreSettings, Boolean) = {
    val plain = ReadSettings(verify = settings.verify, storageOptions = settings.storageOptions)
    if (settings == plain && view == ReadView() && tag.isEmpty && stacks.isEmpty)
      (plain.store, plain.verify)
    else
      invalid("NdFile.load takes only the options storageOption and verify; leave out the others")
  }

  private def reading(next: ReadSettings) = new OpenOptions(next, view, tag, stacks)
  private def converting(change: Conversion => Conversion) =
    new OpenOptions(settings, view.copy(conversion = change(view.conversion)), tag, stacks)
}
