package ndbridge.spark

import ndbridge.arrays.ColumnType
import ndbridge.dataset._
import org.apache.spark.sql.DataFrame

/** Writes a DataFrame as one commit, in one pass. */
private object Export {
  val TableBytes: Long = 8L << 20

  def apply(data: DataFrame, location: Location, settings: WriteSettings): Unit = {
    val schema = SparkTypes.checked(data.schema)
    new Commit(location.store, settings).run { expected =>
      // What no rows convert to. Making it also refuses options that do not fit the schema.
      val noRows =
        ColumnType.of(ColumnBuilder.table(Iterator.empty, schema, settings.conversion, 0))
      expected.foreach(Schema.checkSparkFields(_, SparkTypes.described(noRows, schema)))
      val expectation = Written(schema = expected).toJson
      // Results are JSON: the driver cannot deserialize the classes of a jar that was added late.
      val results = data.queryExecution.toRdd.mapPartitions { rows =>
        TaskErrors.send {
          val writer =
            new ShardWriter(
              location.store,
              settings.shardBytes,
              Written.fromJson(expectation).schema
            )
          ColumnBuilder
            .tables(rows, schema, settings.conversion, math.min(settings.shardBytes, TableBytes))
            .foreach(writer.add)
          Iterator(writer.finish().toJson)
        }
      }
      val written =
        TaskErrors.receive(results.collect()).map(Written.fromJson).foldLeft(Written())(_ ++ _)
      (written.shards, SparkTypes.described(written.schema.getOrElse(noRows), schema))
    }
  }
}
