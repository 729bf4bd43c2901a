package ndbridge.internal.spark

import ndbridge.internal.Errors._
import ndbridge.internal.stores.Store
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Row, SQLContext}
import org.apache.spark.sql.sources._
import org.apache.spark.sql.types.StructType

/** A table or view of SQL. A view or a DataFrame keeps it, so each scan finds the latest version. */
final case class TableRelation(parameters: Map[String, String], schema: StructType)(
    val sqlContext: SQLContext
) extends BaseRelation
    with PrunedFilteredScan
    with InsertableRelation {
  // Checked at CREATE and by each write, so that ALTER TABLE cannot make the table unreadable.
  private val options = new SourceOptions(parameters, parameters.keys.toSeq)
  private def readOptions = (options.hadoop, options.text("version"), options.text("row_numbers"))
  private lazy val location = options.location(sqlContext.sparkSession)

  override def needConversion: Boolean = false
  override def sizeInBytes: Long = written.fold(0L)(_.sizeInBytes)
  override def toString: String = s"ndbridge ${options.text("path").mkString}"

  /** Spark compares relations to find cached rows, and to refuse dropping a table under its reader. */
  override def equals(other: Any): Boolean = TableRelation.of(other).exists { that =>
    options.text("path") == that.options.text("path") &&
    (schema == that.schema && readOptions == that.readOptions || Statements.isGuardingDrop)
  }
  override def hashCode: Int = options.text("path").hashCode

  /** Refuses a statement's options that mean nothing here. Spark's own start with underscores. */
  def checkOptionsBeyond(stored: Iterable[String]): Unit = {
    val added = parameters.filter { case (key, _) =>
      !key.startsWith("__") && !stored.exists(_.equalsIgnoreCase(key))
    }
    new SourceOptions(added, SparkWrites.TableOptions)
  }

  def buildScan(columns: Array[String], filters: Array[Filter]): RDD[Row] = written match {
    case Some(now) =>
      for (name <- columns if !now.schema.exists(Columns.fits(schema(name), _))) changed
      now.buildScan(columns, filters)
    // CREATE and TRUNCATE leave an empty folder.
    case None if location.isFolder && Store.foreignNames(location.store).isEmpty =>
      sqlContext.sparkContext.emptyRDD[Row]
    case None => notFound(s"there is no dataset at ${location.store.location}: it has no manifest")
  }

  def insert(data: DataFrame, overwrite: Boolean): Unit = {
    for (now <- written if !schema.corresponds(Columns.followed(schema, now.schema))(Columns.fits))
      changed
    SqlTables.insert(this, data, overwrite)
  }

  /** With the columns that the dataset has by now. */
  def refreshed: TableRelation = {
    val columns =
      written.fold(Columns.nullable(schema))(now => Columns.followed(schema, now.schema))
    copy(schema = columns)(sqlContext)
  }

  private def written =
    if (location.isUnwritten) None else Some(Relations.read(sqlContext, options, location))

  private def changed = mismatch(
    "the table's columns or their feature names have changed; run REFRESH TABLE, or make the " +
      "DataFrame or temporary view again"
  )
}

object TableRelation {

  /** Spark Connect may load our classes anew for each request, so this goes by the class's name. */
  def of(value: Any): Option[TableRelation] = value match {
    case found: BaseRelation with Product
        if found.getClass.getName == classOf[TableRelation].getName =>
      val parameters = found.productElement(0).asInstanceOf[Map[String, String]]
      Some(TableRelation(parameters, found.schema)(found.sqlContext))
    case _ => None
  }
}
