package ndbridge

import java.nio.file.Path
import java.time.Duration

import scala.annotation.{nowarn, varargs}

import ndbridge.internal.Errors._
import ndbridge.internal.{Carrier, JavaLists}
import ndbridge.internal.arrays.{
  ColumnType,
  Inferred,
  Moments,
  SparkMetadata,
  Struct,
  Trees,
  UntypedColumns
}
import ndbridge.internal.epochs.{BatchSettings, Checkpoints}
import ndbridge.internal.read._
import ndbridge.internal.stores.{Locate, Store, StoreSettings}
import ndbridge.internal.table._

/** A commit, as `NdDataset.history` lists it.
  *
  * {{{dataset.history.forEach(commit => println(commit.mode + " at " + commit.time))}}}
  *
  * @param version the version that it made
  * @param commitId the id that it was given, or a random one
  * @param mode what it did, such as "create", "append" or "delete"
  * @param time when it was made, in ISO 8601
  * @param rows those of the whole dataset after it
  */
final class Revision private[ndbridge] (
    val version: Long,
    val commitId: String,
    val mode: String,
    val time: String,
    val rows: Long
) {
  override def toString: String = s"version $version: $mode at $time, $rows rows"
}

/** One version of a dataset, or a subset: chosen rows of one or more datasets, which are numbered
  * from 0 again. Making a subset copies no data. Neither holds a file open, and threads may share
  * either. Each is serialized as its path, version and options, and a subset also as how it was made.
  * The options include any keys that were given to `storageOption`.
  *
  * {{{
  * val recent = NdDataset.open("train").filter("day", ">=", "2026-01-01")
  * for (batch <- recent.batches(256).shuffled(7)) println(batch.floats("features").shape)
  * }}}
  *
  * Any method that reads shards may throw [[StoreException]] or [[DamagedException]], and any that
  * takes a column's name throws [[SchemaException]] if there is no such column.
  */
final class NdDataset private[ndbridge] (
    @transient private val ownSource: Rows,
    @transient private val ownRecipe: Recipe,
    @transient private val ownView: ReadView
) extends Serializable {
  @nowarn("cat=unused") private def this() = this(null, null, null) // for Kryo; see `Carrier`

  private val carrier = new Carrier(this) // every other field must be transient
  private def source: Rows = carrier.whole.ownSource
  private def recipe: Recipe = carrier.whole.ownRecipe
  private def view: ReadView = carrier.whole.ownView
  @transient private lazy val shown = view.shown(source.schema)
  @transient private lazy val described = view.described(source.described)
  @transient private lazy val metadata = SparkMetadata.of(described).after(view.conversion)

  /** The absolute path or URL. This, `version` and `history` throw for a `concat` of several datasets. */
  def path: String = reader.store.location

  /** The number of the version that is read. The first is 1. */
  def version: Long = reader.manifest.version

  /** The number of rows. */
  def rows: Long = source.rows

  /** The names of the columns, in order. */
  def names: java.util.List[String] = JavaLists.of(shown.names)

  /** Each column as it is stored, and each stack, in order. */
  def schema: java.util.Map[String, ColumnSchema] = {
    val columns = new java.util.LinkedHashMap[String, ColumnSchema]
    for (name <- shown.names) columns.put(name, schemaOf(name))
    java.util.Collections.unmodifiableMap(columns)
  }

  /** Each commit up to this one, oldest first. */
  def history: java.util.List[Revision] =
    JavaLists.of(reader.manifest.history().map(Manifest.revision))

  /** Each partition that holds any of the rows, in stored order, as its value in each partition
    * column: a `String`, a `Long`, a `Boolean`, a `LocalDate` or null.
    */
  def partitions: java.util.List[java.util.Map[String, AnyRef]] = {
    val shards = source.readers.flatMap(reader => reader.shards.map(reader.manifest -> _))
    val used = new java.util.BitSet
    source.map.mark(shards.scanLeft(0L)(_ + _._2.rows).toArray, used)
    val keys = shards.zipWithIndex.collect {
      case ((manifest, shard), number) if used.get(number) && shard.partition.nonEmpty =>
        Partitions.shown(shard.partition, manifest.schema, manifest.partitionBy)
    }
    JavaLists.of(keys.distinct)
  }

  /** A whole column, as a view of all its shards. A subset copies rows that are not consecutive. */
  def get(column: String): NdData =
    withViewApplied(source.read(0, rows, view.stored(Seq(column)))).get(column)

  /** The same as `get`. */
  def apply(column: String): NdData = get(column)

  /** The rows from `start` until `stop` as named columns, which are views or copies as with `get`. */
  def slice(start: Long, stop: Long): NdData = {
    checkRange(start, stop)
    withViewApplied(source.read(start, stop, view.stored(shown.names)))
  }

  /** A copy of the rows with these numbers, in this order. -1 is the last row. */
  def take(rowNumbers: Array[Long]): NdData =
    withViewApplied(source.take(resolveRows(rowNumbers), view.stored(shown.names)))

  /** A copy of these columns of the rows with these numbers. */
  @varargs def take(rowNumbers: Array[Long], column: String, more: String*): NdData =
    withViewApplied(source.take(resolveRows(rowNumbers), view.stored((column +: more).distinct)))

  /** One epoch in stored order. The methods of [[Batches]] shuffle it, share it out and resume it. */
  def batches(batchSize: Int): Batches =
    new Batches(source, view, BatchSettings(batchSize, view.stored(shown.names)))

  /** Gives rows that are not stored, such as a request, the form that a batch of them would have. The
    * values take the dataset's types as in an append, except that floats may be rounded, and the
    * options of `open` then apply. It reads no shard.
    *
    * {{{val batch = dataset.asBatch(Map("features" -> Array(Array(35.0, 9.99))))}}}
    *
    * @param rows what `write` takes, or Spark's vectors in its columns, which may come in any order.
    *   A column that it lacks, such as the label, is left out.
    * @throws SchemaException if a column is unknown or does not fit, or a stack lacks some members
    */
  def asBatch(rows: AnyRef): NdData = {
    val tables = Vector.newBuilder[Struct]
    NdDataset.foreachTable(rows) { table =>
      tables += Requests.asStored(
        Trees.table(NdData.toNode(table)),
        NdData.metadataOf(table),
        source
      )
    }
    withViewApplied(Requests.joined(tables.result(), source.schema, view))
  }

  /** The rows for which this holds, as with `OpenOptions.filter`. */
  @varargs def filter(column: String, operator: String, values: Any*): NdDataset = {
    val condition = view.seeing(Condition.of(column, operator, values), source.schema)
    new NdDataset(source.filter(condition), Recipe.Matching(recipe, condition), view)
  }

  /** The rows with these numbers, in this order. -1 is the last row. */
  def subset(rowNumbers: Array[Long]): NdDataset = {
    val numbers = resolveRows(rowNumbers)
    new NdDataset(source.subset(Numbers(numbers)), Recipe.Chosen(recipe, numbers), view)
  }

  /** The rows whose flag is true. */
  def subset(mask: Array[Boolean]): NdDataset = {
    if (mask.length != rows)
      invalid(s"a mask needs a flag for each of the $rows rows, found ${mask.length}")
    subsetOfFlags(
      FlagMap.marked(rows)(give => for (i <- mask.indices) if (mask(i)) give(i.toLong, 1)),
      None
    )
  }

  /** The rows from `start` until `stop`. */
  def subset(start: Long, stop: Long): NdDataset = {
    checkRange(start, stop)
    val chosen = source.subset(Span(start, stop - start))
    new NdDataset(chosen, Recipe.Between(recipe, start, stop), view)
  }

  /** Deals the rows at random into parts of about these fractions, which must add up to 1. Python
    * makes the same parts from the same seed.
    *
    * @throws NdbridgeException if the rows' numbers may move, which a key prevents
    */
  def split(fractions: Array[Double], seed: Long): java.util.List[NdDataset] =
    split(fractions, seed, null)

  /** Deals the rows so that all with one value in the column `key` go to one part, also in later versions. */
  def split(fractions: Array[Double], seed: Long, key: String): java.util.List[NdDataset] = {
    val parts = Split(source, recipe, view, fractions, seed, Option(key))
    JavaLists.of(parts.map { case (flags, draw) => subsetOfFlags(flags, Some(draw)) })
  }

  /** The names that Spark gave the features of a vector column, or a stack's members, with null for one that has none.
    * It is empty if none has a name.
    */
  def featureNames(column: String): java.util.List[String] = schemaOf(column).featureNames

  /** Reads a column of numbers or vectors once. What a sparse row leaves out counts as 0. */
  def statistics(column: String): Statistics = {
    val (stored, plain) = (view.stored(Seq(column)), view.keepingLayout(shown(column)))
    def numbers(table: Struct) =
      view.stacks.get(column).fold(plain(table)(column))(_.numbers(table))
    val found = ColumnType.of(numbers(source.schema.select(stored).emptyTable))
    val moments = inColumn(column)(new Moments(found))
    source.scan(stored)((table, _) => moments.add(numbers(table)))
    new Statistics(NdData.wrap(moments.result))
  }

  /** Reads the manifest, log files and shards of each version that the rows come from.
    *
    * @throws DamagedException if any byte has changed
    */
  def verify(): Unit = distinctVersions.foreach(_.check())

  override def toString: String = {
    val places = distinctVersions.map(r => s"${r.store.location}, version ${r.manifest.version}")
    s"NdDataset(${places.mkString(" and ")}, $rows rows, $shown)"
  }

  private[ndbridge] def reader: Reader = distinctVersions match {
    case Seq(only) => only
    case all => invalid(s"a concat of ${all.size} datasets has no one path, version or history")
  }

  /** The stamps of the rows, by which a write tells where they came from. */
  private[ndbridge] def stamps: String =
    source.readers.flatMap(r => view.stamps(r.manifest, r.settings)).mkString(", ")

  /** The columns whose layout a copy keeps. */
  private def keptLayouts: ColumnType =
    shown.select(shown.names.filterNot(view.conversion.layouts.contains))

  protected def writeReplace(): AnyRef = new SerializedDataset(recipe, view)

  private def subsetOfFlags(flags: Flags, draw: Option[Draw]) =
    new NdDataset(source.subset(FlagMap(flags, rows)), Recipe.Flagged(recipe, flags, draw), view)

  private def withViewApplied(table: Struct) = new NdData(view(table), "", metadata)
  private def schemaOf(name: String) = new ColumnSchema(shown(name), described(name))

  /** All rows in tables of bounded size. There is at least one. */
  private def tables: Iterator[NdData] = {
    val shownBytes = if (rows == 0) 0 else slice(0, 1).node.size(0, 1) // a view may make it dense
    val step = 1 + (16L << 20) / (source.rowBytes + shownBytes)
    (0L until math.max(rows, 1) by step).iterator.map(at => slice(at, math.min(at + step, rows)))
  }

  private def distinctVersions: Seq[Reader] = {
    val seen = scala.collection.mutable.Set.empty[(String, Long, String)]
    source.readers.filter(r => seen.add((r.store.location, r.manifest.version, r.manifest.seal)))
  }

  private def checkRange(start: Long, stop: Long): Unit =
    if (start < 0 || stop < start || stop > rows)
      throw new NoRowException(s"rows $start until $stop are outside the dataset's $rows rows")

  private def resolveRows(rowNumbers: Array[Long]): Array[Long] = RowMap.mapped(rowNumbers) { row =>
    if (row >= -rows && row < rows) Math.floorMod(row, rows)
    else throw new NoRowException(s"row $row is outside the dataset's $rows rows")
  }
}

/** Opens, writes and tidies datasets. A path that is a `String` may start with `~`, or be a URL.
  * `s3://` and `s3a://` need the module ndbridge-s3.
  *
  * {{{
  * val options = new WriteOptions().storageOption("region", "eu-west-1").mode("append")
  * NdDataset.write("s3://bucket/scores", Map("id" -> Array(7L), "score" -> Array(0.5f)), options)
  * }}}
  */
object NdDataset {

  /** Reads one manifest. Only a filter on a column that is no partition's reads shards.
    *
    * @throws StoreException if there is no such dataset or version, or it cannot be read
    * @throws SchemaException if the options do not fit the columns
    * @throws NewerFormatException if the dataset needs a later release
    */
  def open(path: String, options: OpenOptions): NdDataset =
    opened(Locate(path, options.settings.store), options)

  /** Opens a folder of any `java.nio` file system. */
  def open(path: Path, options: OpenOptions): NdDataset =
    opened(Locate(path, options.settings.store), options)

  /** Opens the latest version. */
  def open(path: Path): NdDataset = open(path, new OpenOptions)

  /** Opens the latest version. */
  def open(path: String): NdDataset = open(path, new OpenOptions)

  /** The rows of each dataset in turn.
    *
    * @throws SchemaException unless their columns go together as in an append
    */
  @varargs def concat(datasets: NdDataset*): NdDataset = {
    val parts = datasets.toVector
    val rows = Subset.concat(parts.map(_.source))
    if (parts.exists(_.view != parts.head.view))
      invalid("the datasets must be opened with the same fill, dtype, layout, shape and stack")
    new NdDataset(rows, Recipe.Joined(parts.map(_.recipe)), parts.head.view)
  }

  /** The rows of each dataset in the list in turn. */
  def concat(datasets: java.util.List[NdDataset]): NdDataset =
    concat(Vector.tabulate(datasets.size)(datasets.get): _*)

  /** Writes one commit, which readers see whole or not at all, and returns the version that it made.
    * Columns that were read from a dataset keep their feature names and labels.
    *
    * @param batches a dataset, a table, or a Scala or Java iterable or iterator of tables. A table is
    *   a map from names to equally long columns, or an [[NdData]] of such.
    * @throws StoreException if the store fails, or the mode is `ERROR` and there is a dataset
    * @throws SchemaException if the tables do not fit each other, or the rows that stay
    * @throws ConflictException if another commit stands in the way
    */
  def write(path: String, batches: AnyRef, options: WriteOptions): NdDataset =
    write(Locate(path, options.storage.store), batches, options)

  /** Writes one commit to a folder of any `java.nio` file system. */
  def write(path: Path, batches: AnyRef, options: WriteOptions): NdDataset =
    write(Locate(path, options.storage.store), batches, options)

  /** Writes a new dataset. */
  def write(path: Path, batches: AnyRef): NdDataset = write(path, batches, new WriteOptions)

  /** Writes a new dataset. */
  def write(path: String, batches: AnyRef): NdDataset = write(path, batches, new WriteOptions)

  /** Drops the partitions for which this holds, as one commit, and returns what is left. If there are
    * none, it commits nothing. Their files stay until a `vacuum`.
    *
    * {{{NdDataset.delete("train", "day", "<", "2026-01-01")}}}
    *
    * @param options of which `storageOption` and `singleWriter` apply, and any other is refused
    * @param column a partition column. The operator and the values are those of `OpenOptions.filter`.
    * @throws ConflictException if another writer has changed the partitioning meanwhile
    */
  @varargs def delete(
      path: String,
      options: WriteOptions,
      column: String,
      operator: String,
      values: Any*
  ): NdDataset =
    deleteWhere(
      Locate(path, options.storage.store),
      options,
      Condition.of(column, operator, values)
    )

  /** Drops the partitions for which this holds, with the default options. */
  @varargs def delete(path: String, column: String, operator: String, values: Any*): NdDataset =
    delete(path, new WriteOptions, column, operator, values: _*)

  /** Drops the partitions for which this holds, with the default options. */
  @varargs def delete(path: Path, column: String, operator: String, values: Any*): NdDataset =
    deleteWhere(
      Locate(path, StoreSettings()),
      new WriteOptions,
      Condition.of(column, operator, values)
    )

  /** Frees the shards and metadata of superseded versions and failed writes, and returns their paths
    * within the dataset. A tagged version stays.
    *
    * {{{NdDataset.vacuum("train", Duration.ofDays(7), dryRun = false)}}}
    *
    * @param grace what is younger stays, so it must outlast the longest read. Writers at work are spared.
    * @param dryRun whether to only list the paths
    * @param options of which `storageOption` applies, and those about rows are refused
    * @throws DamagedException if a manifest cannot be read, or the newest is lost
    */
  def vacuum(
      path: String,
      grace: Duration,
      dryRun: Boolean,
      options: WriteOptions
  ): java.util.List[String] = {
    options.checkOnly("vacuum")
    JavaLists.of(Vacuum(Locate(path, options.storage.store), grace, dryRun))
  }

  /** Frees what no version has needed for `grace`, with the default options. */
  def vacuum(path: String, grace: Duration, dryRun: Boolean): java.util.List[String] =
    vacuum(path, grace, dryRun, new WriteOptions)

  /** Frees what no version has needed for `grace`, with the default options. */
  def vacuum(path: Path, grace: Duration, dryRun: Boolean): java.util.List[String] =
    JavaLists.of(Vacuum(Locate(path, StoreSettings()), grace, dryRun))

  private[ndbridge] def restored(recipe: Recipe, view: ReadView): NdDataset = recipe match {
    case Recipe.Opened(path, settings, seal) =>
      val store = Locate(path, settings.store)
      val manifest = Versions.find(store, settings.version, Some(seal))
      opened(Rows.open(store, manifest, settings, view), settings, view)
    case Recipe.Matching(of, test) =>
      restored(of, view).filter(test.column, test.operator, test.values: _*)
    case Recipe.Chosen(of, numbers) => restored(of, view).subset(numbers)
    case Recipe.Between(of, start, stop) => restored(of, view).subset(start, stop)
    case Recipe.Flagged(of, flags, draw) => restored(of, view).subsetOfFlags(flags, draw)
    case Recipe.Joined(parts) => concat(parts.map(restored(_, view)): _*)
  }

  private def opened(store: Store, options: OpenOptions): NdDataset = {
    val named = options.tag.map(tag =>
      Checkpoints.versionOf(store, tag).getOrElse(Versions.tagged(store, tag))
    )
    val settings = options.settings.copy(version = named.orElse(options.settings.version))
    val manifest = Versions.find(store, settings.version, None)
    val view = options.view.stacking(options.stacks, manifest.schema)
    opened(Rows.open(store, manifest, settings, view), settings, view)
  }

  private def openCommitted(store: Store, manifest: Manifest, options: WriteOptions): NdDataset =
    opened(new Reader(store, manifest, options.storage), options.storage, ReadView())

  private def opened(rows: Rows, settings: ReadSettings, view: ReadView): NdDataset = {
    view.check(rows.schema)
    val (store, manifest) = (rows.readers.head.store, rows.readers.head.manifest)
    val pinned = settings.copy(version = Some(manifest.version), wasLatest = settings.isUnpinned)
    new NdDataset(rows, Recipe.Opened(store.address, pinned, manifest.seal), view)
  }

  private def deleteWhere(store: Store, options: WriteOptions, condition: Condition): NdDataset = {
    options.checkOnly("delete")
    val commit = new Commit(store, options.mode(WriteMode.APPEND).settings)
    openCommitted(store, commit.delete(condition), options)
  }

  private[ndbridge] def write(store: Store, batches: AnyRef, options: WriteOptions): NdDataset = {
    val copied = Some(batches).collect { case dataset: NdDataset => dataset }
    def shards(job: Job): Written = {
      val (writer, fields) = (new ShardWriter(store, job), new SparkFields.Collector)
      def add(table: Struct, metadata: SparkMetadata): Unit = {
        val conversion = job.conversionFor(table.names)
        fields.add(metadata.after(conversion))
        writer.add(
          conversion.applyToNew(writer.knownType.fold(table)(UntypedColumns.typed(table, _)))
        )
      }
      var empty =
        Option.empty[(Struct, SparkMetadata)] // goes last, since it may not show its types
      foreachTable(batches) { batch =>
        val (table, metadata) = (Trees.table(NdData.toNode(batch)), NdData.metadataOf(batch))
        if (table.fields.isEmpty) invalid("a dataset needs at least one column")
        if (table.rows == 0) empty = Some(table -> metadata) else add(table, metadata)
      }
      empty.foreach((add _).tupled)
      val written = writer.finish()
      val found = written.schema.toOption.map(fields.attachTo)
      written.copy(schema =
        Inferred(found.map(copied.map(_.keptLayouts).foldLeft(_)(_ withViewsOf _)))
      )
    }
    val stamps = copied.map(_.stamps)
    openCommitted(store, new Commit(store, options.settings).run(shards, stamps.mkString), options)
  }

  private def foreachTable(batches: Any)(body: Any => Unit): Unit = batches match {
    case table: scala.collection.Map[_, _] => body(table)
    case dataset: NdDataset => dataset.tables.foreach(body)
    case all: Iterable[_] => all.foreach(body)
    case all: Iterator[_] => all.foreach(body)
    case all: java.lang.Iterable[_] => foreachTable(all.iterator)(body)
    case all: java.util.Iterator[_] => while (all.hasNext) body(all.next())
    case table => body(table)
  }
}
