package ndbridge.internal.spark

import ndbridge.internal.Errors._
import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays.{Nullable, Struct}
import ndbridge.internal.format.{Json, Space}
import ndbridge.internal.read.{ReadSettings, ShardReader}
import ndbridge.internal.table.{Filtered, History, Schema, Versions}
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{Row, SQLContext, sources}
import org.apache.spark.sql.types._

/** One version of a dataset, with a task for each shard or run of small ones. */
final class DatasetRelation(
    val sqlContext: SQLContext,
    location: Location,
    settings: ReadSettings,
    rowNumbers: Option[String],
    asked: PythonEngine.Asked
) extends KeyedRelation {
  import asked.numbered
  private val manifest = Versions.find(location.store, settings.version, asked.seal)
  if (rowNumbers.nonEmpty && settings.version.isEmpty && !History.hasSteadyNumbers(manifest))
    invalid(
      s"the rows of ${location.store.location} change their numbers from version to version; " +
        "join by an id column, or give the option version that the trainer read"
    )
  private val filtered = new Filtered(manifest, settings.conditions)
  private val shards = ShardRows.of(filtered.shards, asked.kept)
  private val named = asked.schema.getOrElse {
    rowNumbers.foldLeft(Schemas.schemaOf(filtered.narrowed(manifest.described))) { (stored, name) =>
      val isTaken = stored.names.exists(n => if (numbered) n == name else n.equalsIgnoreCase(name))
      if (name.isEmpty || isTaken)
        invalid(s"row_numbers must name a new column, found ${quoted(name)}")
      stored.add(name, LongType, nullable = false)
    }
  }
  val schema: StructType =
    if (numbered) withNumberedFields(named).asInstanceOf[StructType] else named
  def get: Seq[Any] =
    Seq(toString, manifest.seal, settings.conditions.toString, asked.texts, schema)
  override def sizeInBytes: Long = shards.map(_.shard.decodedBytes).sum
  override def toString: String = asked.view.stamps(manifest, settings) match {
    case Seq() => s"ndbridge ${location.store.location} version ${manifest.version}"
    case stamps => stamps.mkString(", ")
  }

  /** Reads the shards whose partitions may pass the filters. Spark checks the rows itself. */
  def buildScan(columns: Array[String], pushed: Array[sources.Filter]): RDD[Row] = {
    val selected = StructType(columns.map(name => named(schema.fieldIndex(name))))
    // Locals, so that the closure does not capture `this`.
    val (place, verify, counter) =
      (location, settings.verify, rowNumbers.filter(selected.names.contains))
    val (view, countsStoredRows) = (asked.view, asked.countsStoredRows)
    val types = Json.dump(Schema.toJson(filtered.narrowed(manifest.schema)))
    val seesStoredKeys = !numbered && !manifest.partitionBy.exists(view.changes)
    val mayMatch = pushed.filter(_ => seesStoredKeys).map(new Pushdown(manifest).mayMatch)
    val firsts = if (counter.isEmpty) shards.map(_ => 0L) else firstRows
    val wanted = shards.zip(firsts).filter(part => mayMatch.forall(_(part._1.shard.partition)))
    val tasks = inTasks(wanted)(_._1.shard.decodedBytes)
    val rows = sqlContext.sparkContext.parallelize(tasks, tasks.size).flatMap { task =>
      val (store, stored) = (place.store, Schema.fromJson(Json.parse(types, "schema")))
      val tables = task.iterator.flatMap { case (part, first) =>
        val reader = new ShardReader(store, part.shard, stored, verify, new Space)
        part.tables(
          reader,
          view.stored(selected.map(_.name)),
          counter.map(_ -> first),
          countsStoredRows
        )
      }
      def unmasked(table: Struct) = table.mapFields { // as Python has counted a subset's nulls
        case (name, masked: Nullable) if view.isStacked(name) && masked.nulls == 0 => masked.inner
        case (_, node) => node
      }
      TaskErrors.sendEach(tables.map(table => Cells.rows(view(unmasked(table)), selected))).flatten
    }
    rows.asInstanceOf[RDD[Row]] // which Spark takes as internal rows, given `needConversion`
  }

  /** The number with which each shard starts. */
  private def firstRows: Vector[Long] =
    if (!asked.countsStoredRows) shards.scanLeft(0L)(_ + _.count)
    else {
      val all = new Filtered(manifest, Nil).shards
      val starts = all.map(_.path).zip(all.scanLeft(0L)(_ + _.rows)).toMap
      shards.map(part => starts(part.shard.path))
    }

  /** Groups neighbours into tasks as Spark does files, where opening one counts as 4 MB. */
  private def inTasks[A](shards: Vector[A])(bytes: A => Long): Vector[Vector[A]] = {
    def cost(shard: A) = bytes(shard) + (4L << 20)
    val least = math.max(sqlContext.sparkContext.defaultParallelism, 16)
    val room = math.min(shards.map(cost).sum / least, 128L << 20)
    val (full, last, _) = shards.foldLeft((Vector.empty[Vector[A]], Vector.empty[A], 0L)) {
      case ((full, task, used), shard) =>
        if (task.isEmpty || used + cost(shard) <= room) (full, task :+ shard, used + cost(shard))
        else (full :+ task, Vector(shard), cost(shard))
    }
    full :+ last
  }

  private def withNumberedFields(sparkType: DataType): DataType = sparkType match {
    case array: ArrayType => array.copy(withNumberedFields(array.elementType))
    case map: MapType =>
      map.copy(withNumberedFields(map.keyType), withNumberedFields(map.valueType))
    case struct: StructType =>
      StructType(struct.zipWithIndex.map { case (field, number) =>
        field.copy(s"c$number", withNumberedFields(field.dataType))
      })
    case other => other
  }
}
