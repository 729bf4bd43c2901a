package ndbridge.internal.spark

import scala.util.control.NonFatal

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.shaded.jackson.databind.node.{ObjectNode, TextNode}
import ndbridge.NdbridgeException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json
import ndbridge.internal.table.SparkFields
import org.apache.spark.sql.types._

/** Spark's types, to and from a dataset's. */
object Schemas {
  // Any other user-defined type would make a reader load a class that a file names.
  private val knownUdts = (for (module <- Seq("ml", "mllib"); name <- Seq("VectorUDT", "MatrixUDT"))
    yield s"org.apache.spark.$module.linalg.$name" -> s"pyspark.$module.linalg.$name").toMap

  private val elements = Seq[(DataType, DType)](
    BooleanType -> DType.Bool,
    ByteType -> DType.Int8,
    ShortType -> DType.Int16,
    IntegerType -> DType.Int32,
    LongType -> DType.Int64,
    FloatType -> DType.Float32,
    DoubleType -> DType.Float64,
    DateType -> DType.named("datetime64[D]"),
    TimestampType -> DType.named("datetime64[us]"),
    TimestampNTZType -> DType.named("datetime64[us]")
  )

  private val defaults: Map[String, DataType] =
    elements.map { case (sparkType, dtype) => dtype.name -> sparkType }.toMap ++
      Seq("uint8" -> ShortType, "uint16" -> IntegerType, "uint32" -> LongType) ++
      Seq("uint64" -> DecimalType(20, 0), "float16" -> FloatType, "bfloat16" -> FloatType) ++
      Seq("s", "ms", "us", "ns").map(unit => s"datetime64[$unit]" -> TimestampType)

  // By name, so that this module needs no spark-mllib.
  private lazy val vectorType = DataType.fromJson(
    """{"type":"udt","class":"org.apache.spark.ml.linalg.VectorUDT","pyClass":"","sqlType":""}"""
  )

  def isVector(sparkType: DataType): Boolean = {
    val name = sparkType.getClass.getName
    knownUdts.contains(name) && name.endsWith("VectorUDT")
  }

  def dtypeOf(sparkType: DataType): Option[DType] = sparkType match {
    case decimal: DecimalType => DType.find(s"decimal(${decimal.precision},${decimal.scale})")
    case _ => elements.find(_._1 == sparkType).map(_._2)
  }

  def elementType(sparkType: DataType): DType =
    dtypeOf(sparkType).getOrElse(refuse(sparkType.typeName))

  private def refuse(name: String) =
    unsupported(s"the Spark type $name cannot be stored; cast or drop the column")

  def entryType(map: MapType): StructType =
    new StructType()
      .add("key", map.keyType, false)
      .add("value", map.valueType, map.valueContainsNull)

  /** The schema as a manifest keeps it. Throws if it cannot be stored. */
  def checked(schema: StructType): StructType = parse(Json.parse(schema.json, "schema"))

  /** Strips the fields' metadata, which may name a million features that no task needs. */
  def withoutMetadata(schema: StructType): StructType = {
    def bare(sparkType: DataType): DataType = sparkType match {
      case struct: StructType => withoutMetadata(struct)
      case array: ArrayType => array.copy(bare(array.elementType))
      case map: MapType => map.copy(bare(map.keyType), bare(map.valueType))
      case other => other
    }
    StructType(schema.map(field => StructField(field.name, bare(field.dataType), field.nullable)))
  }

  /** What attaches Spark's fields to the columns, as a manifest keeps them. */
  def describer(schema: StructType): ColumnType => ColumnType = {
    val fields = Json.namedFields(storableType(Json.parse(schema.json, "schema"))).toMap
    _.mapFields((name, column) => SparkFields.describeExport(column, Some(fields(name))))
  }

  /** The schema that a dataset was written with, or else the one that fits its types. */
  def schemaOf(table: ColumnType): StructType =
    StructType(table.fields.map { case (name, column) => inColumn(name)(fieldOf(name, column)) })

  private def parse(struct: JsonNode) =
    DataType.fromJson(Json.dump(storableType(struct))).asInstanceOf[StructType]

  private def storableType(json: JsonNode): JsonNode = {
    def within(keys: String*) =
      Json.updated(
        json.asInstanceOf[ObjectNode],
        keys.map(k => k -> storableType(json.path(k))): _*
      )
    (if (json.isObject) json.path("type") else json).asText match {
      case name if name.startsWith("char(") || name.startsWith("varchar(") =>
        TextNode.valueOf("string")
      case name if name.startsWith("string") || name == "binary" => json
      case name if elements.exists(_._1.typeName == name) || DType.find(name).exists(_.isDecimal) =>
        json
      case "udt" =>
        knownUdts.get(json.path("class").asText) match {
          case Some(pyClass) => Json.updated(within("sqlType"), "pyClass" -> pyClass)
          case None => storableType(json.path("sqlType"))
        }
      case "array" => within("elementType")
      case "map" => within("keyType", "valueType")
      case "struct" =>
        val fields = Json.list(json, "fields")
        val names = fields.map(Json.text(_, "name"))
        if (fields.isEmpty) unsupported("a DataFrame or struct needs at least one column")
        for (name <- names.diff(names.distinct))
          invalid(s"the name ${quoted(name)} is used twice; rename one")
        val kept = fields.zip(names).map { case (field, name) =>
          val fieldType = inColumn(name)(storableType(field.path("type")))
          Json.updated(field.asInstanceOf[ObjectNode], "type" -> fieldType)
        }
        Json.obj("type" -> "struct", "fields" -> kept)
      case name => refuse(name)
    }
  }

  private def fieldOf(name: String, column: ColumnType): StructField =
    column.extras.spark match {
      case None => StructField(name, defaultType(column), mayBeNull(column))
      case Some(kept) =>
        val field =
          try parse(Json.obj("type" -> "struct", "fields" -> Seq(kept))).head
          catch {
            case ours: NdbridgeException => throw ours
            case NonFatal(error) =>
              damaged(s"the manifest's Spark field is malformed: ${quoted(error.toString)}")
          }
        allowingNulls(field.copy(name = name), column)
    }

  /** Whether Spark may see a null. NaT is one there, and a manifest does not count it. */
  private def mayBeNull(column: ColumnType): Boolean = column.hasNulls || (column.logical match {
    case DenseOf(dtype, Seq()) => dtype.isTime
    case _ => false
  })

  private def defaultType(column: ColumnType): DataType = column.logical match {
    case VectorOf(dtype, _) if dtype.isFloat || column.view == SparseView => vectorType
    case VectorOf(dtype, _) => arrayOf(dtype, 1)
    case DenseOf(dtype, shape) => arrayOf(dtype, shape.size, column.extras.clock.contains("wall"))
    case TextOf(TextKind.Utf8) => StringType
    case TextOf(TextKind.Binary) => BinaryType
    case ListOf(item) => ArrayType(defaultType(item), mayBeNull(item))
    case StructOf(_) => schemaOf(column)
  }

  private def arrayOf(dtype: DType, axes: Int, isWall: Boolean = false): DataType =
    if (axes > 0)
      ArrayType(arrayOf(dtype, axes - 1, isWall), containsNull = axes == 1 && dtype.isTime)
    else if (isWall) TimestampNTZType
    else if (dtype.isDecimal) DecimalType(dtype.precision, dtype.scale)
    else defaults.getOrElse(dtype.name, unsupported(s"Spark has no type for $dtype; cast it first"))

  /** Makes the field nullable wherever the column has nulls, which an append may have brought. */
  private def allowingNulls(field: StructField, column: ColumnType): StructField = {
    val sparkType = (field.dataType, column.logical) match {
      case (ArrayType(elementType, containsNull), ListOf(item)) =>
        val element = allowingNulls(StructField("", elementType, containsNull), item)
        ArrayType(element.dataType, element.nullable)
      case (map: MapType, ListOf(item)) =>
        val entry = entryType(map).map(f => allowingNulls(f, item(f.name)))
        MapType(entry(0).dataType, entry(1).dataType, entry(1).nullable)
      case (StructType(fields), _) => StructType(fields.map(f => allowingNulls(f, column(f.name))))
      case (other, _) => other
    }
    field.copy(dataType = sparkType, nullable = field.nullable || column.hasNulls)
  }
}
