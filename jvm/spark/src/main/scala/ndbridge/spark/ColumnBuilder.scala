package ndbridge.spark

import ndbridge.NdbridgeException
import ndbridge.arrays._
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types._

/** Collects the cells of one Spark column into a node. Each `add` returns the bytes it took. */
private[spark] abstract class ColumnBuilder {
  private val valid = new BytesBuilder // stays empty until there is a null
  protected var rows = 0L

  protected def addValue(cells: SpecializedGetters, ordinal: Int): Long

  /** Zeros or an empty row, to lie under a null. */
  protected def addBlank(): Long
  protected def build(): Node

  final def add(cells: SpecializedGetters, ordinal: Int): Long =
    if (cells.isNullAt(ordinal)) {
      fillValid()
      valid.integer(0, 1)
      blank() + 1
    } else counted(addValue(cells, ordinal))

  def addAll(array: ArrayData): Long = {
    var bytes = 0L
    var i = 0
    while (i < array.numElements()) {
      bytes += add(array, i)
      i += 1
    }
    bytes
  }

  final def blank(): Long = counted(addBlank())

  final def result(): Node =
    if (valid.size == 0) build()
    else {
      fillValid()
      Nullable(build(), valid.result())
    }

  private def counted(bytes: Long): Long = {
    rows += 1
    bytes
  }

  private def fillValid(): Unit = while (valid.size < rows) valid.integer(1, 1)
}

private[spark] object ColumnBuilder {
  def apply(sparkType: DataType): ColumnBuilder = sparkType match {
    case _ if SparkTypes.isVector(sparkType) => new VectorBuilder
    case udt: UserDefinedType[_] => apply(udt.sqlType)
    case struct: StructType => new StructBuilder(struct, Set.empty)
    case array: ArrayType => new ArrayBuilder(apply(array.elementType))
    case map: MapType => new MapBuilder(apply(map.keyType), apply(map.valueType))
    case _: StringType => new TextBuilder("text")
    case BinaryType => new TextBuilder("bytes")
    case _ => new ElementBuilder(SparkTypes.dtypeOf(sparkType).get)
  }

  /** The rows as tables of about `bytes` each. */
  def tables(
      rows: Iterator[InternalRow],
      schema: StructType,
      conversion: Conversion,
      bytes: Long
  ): Iterator[Struct] =
    Iterator.continually(rows).takeWhile(_.hasNext).map(table(_, schema, conversion, bytes))

  def table(
      rows: Iterator[InternalRow],
      schema: StructType,
      conversion: Conversion,
      bytes: Long
  ): Struct = {
    val builder = new StructBuilder(schema, conversion.layouts.filter(_._2 == "ragged").keySet)
    var taken = 0L
    while (taken < bytes && rows.hasNext) taken += builder.addRow(rows.next())
    conversion(builder.build())
  }
}

private final class ElementBuilder(dtype: DType) extends ColumnBuilder {
  private val out = new BytesBuilder
  private val isDate = dtype.name == "datetime64[D]"

  protected def addValue(cells: SpecializedGetters, i: Int): Long = {
    if (dtype eq DType.Float64) out.room(8).putDouble(cells.getDouble(i))
    else if (dtype eq DType.Float32) out.room(4).putFloat(cells.getFloat(i))
    else if (dtype eq DType.Int32) out.room(4).putInt(cells.getInt(i))
    else if (dtype eq DType.Int16) out.room(2).putShort(cells.getShort(i))
    else if (dtype eq DType.Int8) out.room(1).put(cells.getByte(i))
    else if (dtype eq DType.Bool) out.integer(if (cells.getBoolean(i)) 1 else 0, 1)
    else if (dtype.isDecimal) addDecimal(cells.getDecimal(i, dtype.precision, dtype.scale))
    else out.long(if (isDate) cells.getInt(i).toLong else cells.getLong(i))
    dtype.size.toLong
  }

  private def addDecimal(value: Decimal): Unit =
    if (dtype.size == 8 && value.scale == dtype.scale) out.long(value.toUnscaledLong)
    else Cast.putDecimal(value.toJavaBigDecimal, dtype, out)

  override def addAll(array: ArrayData): Long =
    if (isDate || dtype.isDecimal || !UnsafeArrays.copyOut(array, dtype.size, out))
      super.addAll(array)
    else {
      rows += array.numElements()
      array.numElements().toLong * dtype.size
    }

  protected def addBlank(): Long = {
    out.zeros(dtype.size.toLong)
    dtype.size.toLong
  }

  protected def build(): Node = Dense.flat(dtype, out.result())
}

private abstract class RunsBuilder extends ColumnBuilder {
  protected val offsets = new BytesBuilder
  protected var total = 0L
  offsets.long(0)

  protected def endRow(length: Int): Long = {
    total += length
    offsets.long(total)
    8
  }

  protected def addBlank(): Long = endRow(0)
}

private final class TextBuilder(kind: String) extends RunsBuilder {
  private val data = new BytesBuilder

  protected def addValue(cells: SpecializedGetters, i: Int): Long = {
    val bytes = if (kind == "text") cells.getUTF8String(i).getBytes else cells.getBinary(i)
    data.append(bytes, 0, bytes.length)
    endRow(bytes.length) + bytes.length
  }

  protected def build(): Node = Text(kind, offsets.result(), data.result())
}

private final class ArrayBuilder(items: ColumnBuilder) extends RunsBuilder {
  protected def addValue(cells: SpecializedGetters, i: Int): Long = {
    val array = cells.getArray(i)
    items.addAll(array) + endRow(array.numElements())
  }

  protected def build(): Node = Lists(offsets.result(), items.result())
}

private final class MapBuilder(keys: ColumnBuilder, values: ColumnBuilder) extends RunsBuilder {
  protected def addValue(cells: SpecializedGetters, i: Int): Long = {
    val map = cells.getMap(i)
    keys.addAll(map.keyArray()) + values.addAll(map.valueArray()) + endRow(map.numElements())
  }

  protected def build(): Node =
    Lists(
      offsets.result(),
      Struct(Vector("key" -> keys.result(), "value" -> values.result()), total)
    )
}

private final class StructBuilder(schema: StructType, ragged: scala.collection.Set[String])
    extends ColumnBuilder {
  private val fields = schema.fields.map { field =>
    val asLists = ragged(field.name) && SparkTypes.isVector(field.dataType)
    if (asLists) new RaggedVectorBuilder else ColumnBuilder(field.dataType)
  }

  def addRow(row: InternalRow): Long = {
    rows += 1
    addFields(row)
  }

  private def addFields(row: InternalRow): Long = {
    var bytes = 0L
    var i = 0
    try
      while (i < fields.length) {
        bytes += fields(i).add(row, i)
        i += 1
      }
    catch {
      case error: NdbridgeException =>
        throw NdbridgeException.prefixed(NdbridgeException.column(schema(i).name), error)
    }
    bytes
  }

  protected def addValue(cells: SpecializedGetters, i: Int): Long = addFields(
    cells.getStruct(i, fields.length)
  )
  protected def addBlank(): Long = fields.map(_.blank()).sum
  def build(): Struct = Struct(schema.fieldNames.toVector.zip(fields.map(_.result())), rows)
}
