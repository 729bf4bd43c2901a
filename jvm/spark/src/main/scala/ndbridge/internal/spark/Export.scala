package ndbridge.internal.spark

import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays.{ColumnType, Inferred, Known}
import ndbridge.internal.table.{Commit, Job, ShardWriter, WriteSettings, Written}
import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.col
import org.apache.spark.sql.types._

/** Writes a DataFrame in one pass. */
object Export {
  val TableBytes: Long = 8L << 20

  def commit(data: DataFrame, location: Location, settings: WriteSettings): Unit = {
    var isSkipped = true
    def write(job: Job) = {
      isSkipped = false
      val typed = job.expected.fold(data)(withoutVoid(data, _))
      shards(typed, location, job, Schemas.describer(typed.schema))
    }
    // The plan shows the stamp of each dataset that it reads.
    new Commit(location.store, settings).run(write, data.queryExecution.optimizedPlan.toString)
    // A stream saves its state only as a batch's rows are computed, even if they are not needed.
    if (isSkipped && StreamBatch.query(data.sparkSession).nonEmpty)
      data.write.format("noop").mode("append").save()
  }

  /** Writes the shards, and leaves the commit to the caller. */
  def shards(
      data: DataFrame,
      location: Location,
      job: Job,
      describe: ColumnType => ColumnType
  ): Written = {
    val (schema, prefix) = (Schemas.checked(Schemas.withoutMetadata(data.schema)), job.prefix)
    val settings = job.settings.copy(conversion = job.conversionFor(schema.names.toSeq))
    // The type of an empty export. Finding it also refuses options that do not fit the schema.
    val noRows =
      job.check(new Tables(schema, settings.conversion).empty, describe)
    val types = job.expected.map(
      _.mapFields((_, column) => column.copy(extras = column.extras.copy(spark = None)))
    )
    val expectation = Written(schema = Inferred(types)).toJson
    // Results are JSON: the driver cannot deserialize the classes of a jar that was added late.
    def results = data.queryExecution.toRdd.mapPartitions { rows =>
      TaskErrors.send {
        val expected = Written.fromJson(expectation).schema.toOption
        val writer = new ShardWriter(location.store, Job(settings, prefix, expected))
        val tables = new Tables(schema, settings.conversion)
        tables.of(rows, math.min(settings.shardBytes, TableBytes)).foreach(writer.add)
        Iterator(writer.finish().toJson)
      }
    }
    val collected = Frames.action(data)(TaskErrors.receive(results.collect()))
    val written = collected.map(Written.fromJson).foldLeft(Written())(_ ++ _)
    val found = written.schema.toOption.getOrElse(noRows)
    written.copy(schema = Known(describe(found)))
  }

  /** Casts a bare `null` or `array()`, which has no type in Spark, to the dataset's type. */
  private def withoutVoid(data: DataFrame, expected: ColumnType): DataFrame = {
    def isUntyped(field: StructField) =
      expected.names.contains(field.name) && hasVoid(field.dataType)
    if (!data.schema.exists(isUntyped)) data
    else {
      val columns = data.schema.zipWithIndex.map { case (field, number) =>
        def known = Schemas.schemaOf(expected.select(Seq(field.name))).head.dataType
        val column = col(s"c$number")
        (if (isUntyped(field)) column.cast(replaceVoid(field.dataType, known)) else column)
          .as(field.name)
      }
      data.toDF(data.schema.indices.map(number => s"c$number"): _*).select(columns: _*)
    }
  }

  private def hasVoid(sparkType: DataType): Boolean = sparkType match {
    case array: ArrayType => hasVoid(array.elementType)
    case map: MapType => hasVoid(map.keyType) || hasVoid(map.valueType)
    case struct: StructType => struct.exists(field => hasVoid(field.dataType))
    case other => other == NullType
  }

  private def replaceVoid(found: DataType, known: DataType): DataType = (found, known) match {
    case (NullType, _) => known
    case (a: ArrayType, b: ArrayType) => a.copy(replaceVoid(a.elementType, b.elementType))
    case (a: MapType, b: MapType) =>
      a.copy(replaceVoid(a.keyType, b.keyType), replaceVoid(a.valueType, b.valueType))
    case (a: StructType, b: StructType) =>
      StructType(a.map { field =>
        b.find(_.name == field.name)
          .fold(field)(other => field.copy(dataType = replaceVoid(field.dataType, other.dataType)))
      })
    case _ => found
  }
}
