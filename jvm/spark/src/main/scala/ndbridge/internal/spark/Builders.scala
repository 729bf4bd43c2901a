package ndbridge.internal.spark

import ndbridge.{Layout, NdbridgeException}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.util.ArrayData
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.Platform
import org.apache.spark.unsafe.types.UTF8String

/** Collects the cells of one Spark column into a node. Each `add` returns the bytes it took. */
abstract class ColumnBuilder {
  private val valid = new BytesBuilder // stays empty until there is a null
  protected var rows = 0L

  protected def addValue(cells: SpecializedGetters, ordinal: Int): Long

  /** Adds the zeros or the empty row that a null row stores. */
  protected def addBlank(): Long
  protected def build(): Node

  final def add(cells: SpecializedGetters, ordinal: Int): Long =
    if (cells.isNullAt(ordinal)) {
      fillValid()
      valid.integer(0, 1)
      blank() + 1
    } else countRow(addValue(cells, ordinal))

  def addAll(array: ArrayData): Long = {
    var bytes = 0L
    var i = 0
    while (i < array.numElements()) {
      bytes += add(array, i)
      i += 1
    }
    bytes
  }

  final def blank(): Long = countRow(addBlank())

  final def result(): Node =
    if (valid.size == 0) build()
    else {
      fillValid()
      Nullable(build(), valid.result())
    }

  private def countRow(bytes: Long): Long = {
    rows += 1
    bytes
  }

  private def fillValid(): Unit = while (valid.size < rows) valid.integer(1, 1)
}

object ColumnBuilder {
  def apply(sparkType: DataType): ColumnBuilder = sparkType match {
    case _ if Schemas.isVector(sparkType) => new VectorBuilder
    case udt: UserDefinedType[_] => apply(udt.sqlType)
    case struct: StructType => new StructBuilder(struct, Set.empty)
    case array: ArrayType => new ArrayBuilder(apply(array.elementType))
    case map: MapType => new MapBuilder(apply(map.keyType), apply(map.valueType))
    case _: StringType => new TextBuilder(TextKind.Utf8)
    case BinaryType => new TextBuilder(TextKind.Binary)
    case _ => new ElementBuilder(Schemas.elementType(sparkType))
  }
}

/** Collects Spark's rows into tables, and converts their columns as the options ask. */
final class Tables(schema: StructType, conversion: Conversion = Conversion()) {
  def empty: Struct = next(Iterator.empty, 0)

  /** The rows as tables of about `bytes` each. */
  def of(rows: Iterator[InternalRow], bytes: Long): Iterator[Struct] =
    Iterator.continually(rows).takeWhile(_.hasNext).map(next(_, bytes))

  private def next(rows: Iterator[InternalRow], bytes: Long): Struct = {
    val builder = new StructBuilder(schema, conversion.layouts.filter(_._2 == Layout.RAGGED).keySet)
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

private final class TextBuilder(kind: TextKind) extends RunsBuilder {
  private final val ShortBytes = 32
  private val data = new BytesBuilder

  protected def addValue(cells: SpecializedGetters, i: Int): Long = {
    val text =
      if (kind eq TextKind.Utf8) cells.getUTF8String(i)
      else UTF8String.fromBytes(cells.getBinary(i))
    val length = text.numBytes
    if (length > 4096) data.append(text.getBytes, 0, length)
    else {
      val out = data.room(math.max(length, ShortBytes))
      val from = (text.getBaseOffset - Platform.BYTE_ARRAY_OFFSET).toInt
      text.getBaseObject match {
        // A copy of a fixed size does not branch on the length. The next row overwrites its excess.
        case base: Array[Byte] if length <= ShortBytes && from <= base.length - ShortBytes =>
          System.arraycopy(base, from, out.array, out.position(), ShortBytes)
        case _ => text.writeToMemory(out.array, Platform.BYTE_ARRAY_OFFSET.toLong + out.position())
      }
      out.position(out.position() + length)
    }
    endRow(length) + length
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

  protected def build(): Node = {
    val entries = Struct(Vector("key" -> keys.result(), "value" -> values.result()), total)
    Lists(offsets.result(), entries)
  }
}

private final class StructBuilder(schema: StructType, ragged: scala.collection.Set[String])
    extends ColumnBuilder {
  private val fields = schema.fields.map { field =>
    val asLists = ragged(field.name) && Schemas.isVector(field.dataType)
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
      case error: NdbridgeException => inColumn(schema(i).name)(throw error)
    }
    bytes
  }

  protected def addValue(cells: SpecializedGetters, i: Int): Long =
    addFields(cells.getStruct(i, fields.length))
  protected def addBlank(): Long = fields.map(_.blank()).sum
  def build(): Struct = Struct(schema.fieldNames.toVector.zip(fields.map(_.result())), rows)
}

/** Reads Spark's `struct<type, size, indices, values>`, which Spark itself never checks. */
private abstract class VectorCellBuilder extends RunsBuilder {
  protected val values = new BytesBuilder

  /** `indices` is null for a dense vector. */
  protected def addVector(size: Int, indices: ArrayData, elements: ArrayData): Long

  protected def addValue(cells: SpecializedGetters, i: Int): Long = {
    val vector: InternalRow = cells.getStruct(i, 4)
    val elements = vector.getArray(3)
    if (vector.getByte(0) == 1) addVector(elements.numElements(), null, elements)
    else {
      val indices = vector.getArray(2)
      checkSparseIndices(vector.getInt(1), indices, elements.numElements())
      addVector(vector.getInt(1), indices, elements)
    }
  }

  protected def addElements(elements: ArrayData): Unit =
    if (!UnsafeArrays.copyOut(elements, 8, values))
      for (i <- 0 until elements.numElements()) values.double(elements.getDouble(i))

  private def checkSparseIndices(size: Int, indices: ArrayData, count: Int): Unit = {
    if (indices.numElements() != count)
      invalid("a sparse vector must have as many indices as values")
    var previous = -1
    var i = 0
    while (i < count) {
      val index = indices.getInt(i)
      if (index <= previous || index >= size) invalid(Sparse.fault(index.toLong, size.toLong))
      previous = index
      i += 1
    }
  }
}

/** Builds a dense column if every row is dense, or else a sparse one with dense rows in full. */
private final class VectorBuilder extends VectorCellBuilder {
  private val indices = new BytesBuilder
  private var width = -1
  private var hadSparse = false
  private var allDense = true

  protected def addVector(size: Int, columns: ArrayData, elements: ArrayData): Long = {
    if (width >= 0) ColumnType.sameWidth(width.toLong, size.toLong)
    width = size
    if (columns != null) { hadSparse = true; becomeSparse() }
    if (columns == null && !allDense) addEveryIndex()
    if (columns != null && !UnsafeArrays.copyOut(columns, 4, indices))
      for (i <- 0 until columns.numElements()) indices.integer(columns.getInt(i).toLong, 4)
    addElements(elements)
    endRow(elements.numElements()) + elements.numElements() * (if (allDense) 8L else 12L)
  }

  override protected def addBlank(): Long = {
    becomeSparse()
    endRow(0)
  }

  private def becomeSparse(): Unit = if (allDense) {
    allDense = false
    Bytes.times(rows)(_ => addEveryIndex())
  }

  private def addEveryIndex(): Unit = Bytes.times(width.toLong)(indices.integer(_, 4))

  protected def build(): Node =
    if (allDense && rows > 0) Dense(DType.Float64, Vector(rows, width.toLong), values.result())
    else {
      val columns = Dense.flat(DType.Int32, indices.result())
      val entries = Dense.flat(DType.Float64, values.result())
      val known = Some(width.toLong).filter(_ >= 0)
      Sparse(offsets.result(), columns, entries, known, known.nonEmpty && !hadSparse)
    }
}

/** Vectors of any widths, as lists. */
private final class RaggedVectorBuilder extends VectorCellBuilder {
  protected def addVector(size: Int, columns: ArrayData, elements: ArrayData): Long = {
    if (columns == null) addElements(elements)
    else {
      Layouts.checkDenseSize(Seq(total + size), DType.Float64)
      Bytes.times(columns.numElements().toLong) { i =>
        values.zeros(8 * (total + columns.getInt(i.toInt)) - values.size)
        values.room(8).putDouble(elements.getDouble(i.toInt))
      }
      values.zeros(8 * (total + size) - values.size)
    }
    endRow(size) + 8L * size
  }

  protected def build(): Node = Lists(offsets.result(), Dense.flat(DType.Float64, values.result()))
}
