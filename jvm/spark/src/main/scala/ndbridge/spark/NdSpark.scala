package ndbridge.spark

import java.nio.ByteBuffer

import ndbridge.{NdData, NdFile}
import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays._
import ndbridge.internal.format.Encoded
import ndbridge.internal.spark._
import ndbridge.internal.table.{Meaning, Schema}
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.types.StructType

/** Between DataFrames and NdArrays on the driver, with no file between. */
object NdSpark {

  /** Collects a DataFrame as named columns: `toArrays(df).doubles("features")`. */
  def toArrays(data: DataFrame): NdData = {
    val schema = Schemas.checked(data.schema)
    def packed = data.queryExecution.toRdd.mapPartitions { rows =>
      TaskErrors.sendEach(new Tables(schema).of(rows, Export.TableBytes).map(pack))
    }
    val collected = Frames.action(data)(TaskErrors.receive(packed.collect())).toVector.map(unpack)
    val tables = if (collected.nonEmpty) collected else Vector(new Tables(schema).empty)
    val found = Schemas.describer(schema)(tables.map(ColumnType.of).reduce(_.merge(_)))
    val table = Schema.withViews(found, Map.empty).conformTable(Concat.tables(tables))
    new NdData(table, "", Meaning.of(found))
  }

  /** Makes a DataFrame of a table, as `NdDataset.write` takes it. Matrices of floats, and sparse
    * ones, become VectorUDT columns. A column that came from Spark has the type that it had there.
    */
  def toDataFrame(spark: SparkSession, columns: AnyRef): DataFrame = {
    val table = Trees.table(NdData.toNode(columns))
    val fields = new Meaning.Collector().add(NdData.meaningOf(columns))
    toDataFrame(spark, NdData.wrap(table), Schemas.schemaOf(fields.attachTo(ColumnType.of(table))))
  }

  /** The same, with other types, nullability and metadata. */
  def toDataFrame(spark: SparkSession, columns: AnyRef, schema: StructType): DataFrame = {
    val checked = Schemas.checked(schema)
    val parts = smallSlices(Trees.table(NdData.toNode(columns)))
    parts.foreach(Cells.rows(_, checked)) // fails here and now, not in some later action
    val rows = spark.sparkContext
      .parallelize(parts.map(pack), parts.size)
      .flatMap(bytes => Cells.rows(unpack(bytes), checked))
    Frames.of(spark, rows, checked)
  }

  def toDataFrame(spark: SparkSession, table: NdData): DataFrame = toDataFrame(spark, table: AnyRef)
  def toDataFrame(spark: SparkSession, table: NdData, schema: StructType): DataFrame =
    toDataFrame(spark, table: AnyRef, schema)

  private def smallSlices(table: Struct): Vector[Struct] =
    if (table.rows < 2 || table.size(0, table.rows) <= Export.TableBytes) Vector(table)
    else
      Vector(table.slice(0, table.rows / 2), table.slice(table.rows / 2, table.rows))
        .flatMap(smallSlices)

  private def pack(table: Struct): Array[Byte] = new Encoded(table).bytes.toArray
  private def unpack(bytes: Array[Byte]): Struct =
    Trees.table(NdFile.load(ByteBuffer.wrap(bytes)).node)
}
