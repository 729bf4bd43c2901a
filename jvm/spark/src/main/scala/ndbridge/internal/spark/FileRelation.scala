package ndbridge.internal.spark

import ndbridge.internal.Errors._
import ndbridge.internal.TaskErrors
import ndbridge.internal.arrays.{ColumnType, Struct, Trees}
import ndbridge.internal.format.{Stored, TensorFile}
import ndbridge.internal.table.SparkFields
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{Row, SQLContext}
import org.apache.spark.sql.sources.Filter
import org.apache.spark.sql.types.StructType

/** One file of equally long named columns. Tasks read their own rows of it. */
final class FileRelation(
    val sqlContext: SQLContext,
    location: Location,
    path: String,
    verify: Boolean
) extends KeyedRelation {
  private val table = about(path)(new FileTable(location, verify))

  // With no manifest, nothing counts the nulls.
  val schema: StructType = about(path) {
    val found =
      Schemas.schemaOf(table.fields.attachTo(ColumnType.of(table.read(0, 0, table.names))))
    Columns.nullable(Schemas.checked(found))
  }
  def get: Seq[Any] = Seq(path, table.identity)
  override def sizeInBytes: Long = table.bytes
  override def toString: String = s"ndbridge $path"

  def buildScan(columns: Array[String], filters: Array[Filter]): RDD[Row] = {
    // Locals, so that the closure does not capture `this`.
    val (place, name, verifies, identity) = (location, path, verify, table.identity)
    val (selected, total) = (StructType(columns.map(schema(_))), table.rows)
    val step = math.max(total / (1 + sizeInBytes / Export.TableBytes), 1)
    val tasks = (0L until total by step).toVector.grouped(16).toVector
    val rows = sqlContext.sparkContext.parallelize(tasks, math.max(tasks.size, 1)).flatMap { task =>
      lazy val file = new FileTable(place, verifies)
      def rowsFrom(start: Long) = about(name) {
        if (file.identity != identity) damaged("the file has been replaced; load it again")
        Cells.rows(file.read(start, math.min(start + step, total), selected.map(_.name)), selected)
      }
      TaskErrors.sendEach(task.iterator.map(rowsFrom)).flatten
    }
    rows.asInstanceOf[RDD[Row]]
  }
}

private final class FileTable(location: Location, verify: Boolean) {
  private val file = new TensorFile(location.file.getOrElse(notFound("the file is gone")), verify)
  private val members = Stored(file).members
  if (members.isEmpty) unsupported("expected named columns; save the arrays under names")

  private val columns = members.map { case (name, stored) =>
    name -> inColumn(name) {
      val first = stored.read(0, 0)
      if (first.isColumn && first.rows == 0) stored
      else { // a Python list, or a dict, can only be read whole
        val whole = Trees.column(first)
        Stored(Some(whole.rows), whole.slice)
      }
    }
  }.toMap

  val names: Seq[String] = members.map(_._1)
  val rows: Long = Trees.commonLength(names.map(name => name -> columns(name).rows.get), 0)
  def fields: SparkFields.Collector = new SparkFields.Collector().add(file.sparkFields)
  def bytes: Long = file.tensors.map(_.size).sum
  def identity: (String, Long) = (file.crc32, file.source.size)

  def read(start: Long, stop: Long, names: Seq[String]): Struct = {
    file.space.renew()
    Struct(names.toVector.map(name => name -> columns(name).read(start, stop)), stop - start)
  }
}
