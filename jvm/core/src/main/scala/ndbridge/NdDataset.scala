package ndbridge

import java.nio.file.Path
import java.time.Duration

import ndbridge.internal.Errors._
import ndbridge.internal.JavaLists
import ndbridge.internal.arrays.{Trees, Vacancy}
import ndbridge.internal.dataset._
import ndbridge.internal.stores.{LocalStore, Store}

/** A commit. `rows` are those of the whole dataset after it, and `time` is in ISO 8601. */
final class Revision private[ndbridge] (
    val version: Long,
    val commitId: String,
    val mode: String,
    val time: String,
    val rows: Long
) {
  override def toString: String = s"version $version: $mode at $time, $rows rows"
}

/** One version of a dataset. It holds no file open, and threads may share it. */
final class NdDataset private (private[ndbridge] val reader: Reader) {
  def path: String = reader.store.location
  def version: Long = reader.manifest.version
  def rows: Long = reader.rows
  def names: java.util.List[String] = JavaLists.of(reader.schema.names)

  /** Each commit up to this one, oldest first. */
  def history: java.util.List[Revision] =
    JavaLists.of(reader.manifest.history().map(Manifest.revision))

  /** A whole column, as a view of all its shards. */
  def get(column: String): NdData =
    NdData.wrap(reader.read(Seq(0L -> rows), Seq(column))).get(column)
  def apply(column: String): NdData = get(column)

  /** A view of consecutive rows, as named columns. */
  def slice(start: Long, stop: Long): NdData = {
    if (start < 0 || stop < start || stop > rows)
      throw new NoRowException(s"rows $start until $stop are outside the dataset's $rows rows")
    NdData.wrap(reader.read(Seq(start -> stop), reader.schema.names))
  }

  /** A copy of the rows with these numbers, in this order. -1 is the last row. */
  def take(rowNumbers: Array[Long]): NdData = {
    val numbers = java.util.Arrays.stream(rowNumbers).map { row =>
      if (row >= -rows && row < rows) Math.floorMod(row, rows)
      else throw new NoRowException(s"row $row is outside the dataset's $rows rows")
    }
    NdData.wrap(reader.take(numbers.toArray, reader.schema.names))
  }

  /** One epoch in stored order. The methods of `Batches` shuffle it, share it out and resume it. */
  def batches(batchSize: Int): Batches =
    new Batches(reader, BatchSettings(batchSize, reader.schema.names))

  /** Reads every byte of this version, and throws if any is damaged. */
  def verify(): Unit = reader.check()

  override def toString: String =
    s"NdDataset(${reader.store.location}, version $version, $rows rows, ${reader.schema})"
}

object NdDataset {

  /** Reads the current manifest. Only a filter on a column that is no partition's reads shards. */
  def open(path: Path): NdDataset = open(path, new OpenOptions)
  def open(path: String): NdDataset = open(path, new OpenOptions)
  def open(path: String, options: OpenOptions): NdDataset = open(NdFile.toPath(path), options)
  def open(path: Path, options: OpenOptions): NdDataset = {
    val (store, settings) = (new LocalStore(path), options.settings)
    new NdDataset(new Reader(store, Versions.find(store, settings.version), settings))
  }

  /** Writes one commit. `batches` is a table, or a Scala or Java iterable or iterator of tables.
    * A table is a map from names to equally long columns, or an `NdData` of such.
    */
  def write(path: Path, batches: AnyRef): NdDataset = write(path, batches, new WriteOptions)
  def write(path: String, batches: AnyRef): NdDataset = write(path, batches, new WriteOptions)
  def write(path: String, batches: AnyRef, options: WriteOptions): NdDataset =
    write(NdFile.toPath(path), batches, options)
  def write(path: Path, batches: AnyRef, options: WriteOptions): NdDataset =
    write(new LocalStore(path), batches, options)

  def write(path: Path, table: NdData): NdDataset = write(path, table: AnyRef)
  def write(path: String, table: NdData): NdDataset = write(path, table: AnyRef)
  def write(path: Path, table: NdData, options: WriteOptions): NdDataset =
    write(path, table: AnyRef, options)
  def write(path: String, table: NdData, options: WriteOptions): NdDataset =
    write(path, table: AnyRef, options)
  def write(path: Path, tables: Iterable[NdData], options: WriteOptions): NdDataset =
    write(path, tables: AnyRef, options)
  def write(path: Path, tables: java.lang.Iterable[_ <: NdData], options: WriteOptions): NdDataset =
    write(path, tables: AnyRef, options)

  /** Frees the shards and metadata of superseded versions and failed writes. Returns the paths.
    * `grace` must outlast the longest read and the longest write that may be running.
    */
  def vacuum(path: Path, grace: Duration, dryRun: Boolean): java.util.List[String] =
    JavaLists.of(Vacuum(new LocalStore(path), grace, dryRun))
  def vacuum(path: String, grace: Duration, dryRun: Boolean): java.util.List[String] =
    vacuum(NdFile.toPath(path), grace, dryRun)

  private[ndbridge] def write(store: Store, batches: AnyRef, options: WriteOptions): NdDataset = {
    val manifest = new Commit(store, options.settings).run { job =>
      val writer = new ShardWriter(store, job)
      each(batches) { batch =>
        val table = Trees.table(NdData.toNode(batch))
        if (table.fields.isEmpty) invalid("a dataset needs at least one column")
        val conversion = job.conversionFor(table.names)
        writer.add(conversion(writer.knownType.fold(table)(Vacancy.typed(table, _))))
      }
      writer.finish()
    }
    new NdDataset(new Reader(store, manifest, ReadSettings()))
  }

  private def each(batches: Any)(body: Any => Unit): Unit = batches match {
    case table: scala.collection.Map[_, _] => body(table)
    case all: Iterable[_] => all.foreach(body)
    case all: Iterator[_] => all.foreach(body)
    case all: java.lang.Iterable[_] => each(all.iterator)(body)
    case all: java.util.Iterator[_] => while (all.hasNext) body(all.next())
    case table => body(table)
  }
}
