package ndbridge.spark

import java.nio.ByteBuffer

import ndbridge.{NdData, NdDataset, NdFile}
import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays._
import ndbridge.internal.format.Encoded
import ndbridge.internal.spark._
import ndbridge.internal.table.{Schema, SparkFields}
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.types.StructType

/** Converts between DataFrames and arrays, and writes no file.
  *
  * {{{
  * val arrays = NdSpark.toArrays(df)
  * val scores = NdSpark.toDataFrame(spark, Map("id" -> arrays("id"), "score" -> Array(0.5, 0.25)))
  * }}}
  */
object NdSpark {

  /** Collects a DataFrame onto the driver's heap, as named columns.
    *
    * {{{
    * val features = NdSpark.toArrays(df).doubles("features")
    * }}}
    *
    * @param data the rows, which `spark.driver.maxResultSize` limits
    * @throws ndbridge.NdbridgeException if a Spark type cannot be stored, two columns have one
    *   name, or the vectors of a column differ in width
    */
  def toArrays(data: DataFrame): NdData = {
    Stack.check()
    val schema = Schemas.checked(data.schema)
    def packed = data.queryExecution.toRdd.mapPartitions { rows =>
      TaskErrors.sendEach(new Tables(schema).of(rows, Export.TableBytes).map(pack))
    }
    val collected = Frames.action(data)(TaskErrors.receive(packed.collect())).toVector.map(unpack)
    val tables = if (collected.nonEmpty) collected else Vector(new Tables(schema).empty)
    val found = Schemas.describer(schema)(tables.map(ColumnType.of).reduce(_.merge(_)))
    val table = Schema.withViews(found, Map.empty).conformTable(Concat.tables(tables))
    new NdData(table, "", SparkMetadata.of(found))
  }

  /** Makes a DataFrame of a table or a dataset. Matrices of floats, and sparse ones, become VectorUDT
    * columns. A column that came from Spark has the type and the feature names that it had there.
    *
    * A table is copied at once. A dataset is read by the executors at each action, so they must
    * reach its path. It gives the rows of its own version or subset, in their order, with its `fill`,
    * `dtype`, `layout` and `shape` applied, and all its columns allow nulls. Every column is read,
    * where `format("ndbridge")` reads only those that a query uses.
    *
    * {{{
    * val test = NdDataset.open("train").split(Array(0.8, 0.2), 7).get(1)
    * NdSpark.toDataFrame(spark, test).show()
    * }}}
    *
    * @param spark the session that the DataFrame belongs to
    * @param columns an [[ndbridge.NdDataset]], a map from names to equally long columns, or an
    *   [[ndbridge.NdData]] of such columns
    * @throws ndbridge.NdbridgeException if it is none of these, or Spark has no type for a column
    */
  def toDataFrame(spark: SparkSession, columns: AnyRef): DataFrame = {
    Stack.check()
    columns match {
      case dataset: NdDataset =>
        toDataFrame(spark, dataset, Columns.nullable(schemaOf(firstRow(dataset))))
      case _ =>
        val table = new NdData(tableOf(columns), "", NdData.metadataOf(columns))
        toDataFrame(spark, table, schemaOf(table))
    }
  }

  /** Makes a DataFrame with types, nullability and metadata of your choice.
    *
    * @param spark the session that the DataFrame belongs to
    * @param columns a table or a dataset, as for the form with no schema
    * @param schema a field for each column, in any order
    * @throws ndbridge.NdbridgeException if the names differ, or a value does not fit its field. Of a
    *   dataset only the first row is checked now, and a later one fails the action that reads it.
    */
  def toDataFrame(spark: SparkSession, columns: AnyRef, schema: StructType): DataFrame = {
    Stack.check()
    val checked = Schemas.checked(schema)
    val rows = columns match {
      case dataset: NdDataset =>
        val first = tableOf(firstRow(dataset))
        Cells.rows(first, checked)
        DatasetRows.of(spark.sparkContext, dataset, first.size(0, first.rows), checked)
      case _ =>
        val parts = smallSlices(tableOf(columns))
        parts.foreach(Cells.rows(_, checked)) // fails here and now, not in some later action
        spark.sparkContext
          .parallelize(parts.map(pack), parts.size)
          .flatMap(bytes => Cells.rows(unpack(bytes), checked))
    }
    val stamps = Some(columns).collect { case dataset: NdDataset => dataset.stamps }
    Frames.of(spark, rows, checked, stamps.mkString)
  }

  private def firstRow(dataset: NdDataset) = dataset.slice(0, math.min(dataset.rows, 1))
  private def tableOf(columns: AnyRef) = Trees.table(NdData.toNode(columns))

  private def schemaOf(table: NdData) = {
    val fields = new SparkFields.Collector().add(NdData.metadataOf(table))
    Schemas.schemaOf(fields.attachTo(ColumnType.of(tableOf(table))))
  }

  private def smallSlices(table: Struct): Vector[Struct] =
    if (table.rows < 2 || table.size(0, table.rows) <= Export.TableBytes) Vector(table)
    else
      Vector(table.slice(0, table.rows / 2), table.slice(table.rows / 2, table.rows))
        .flatMap(smallSlices)

  private def pack(table: Struct): Array[Byte] = new Encoded(table).bytes.toArray
  private def unpack(bytes: Array[Byte]): Struct = tableOf(NdFile.load(ByteBuffer.wrap(bytes)))
}
