package ndbridge.internal.spark

import java.math.BigDecimal

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.table.MissingTimes
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{GenericInternalRow, SpecificInternalRow}
import org.apache.spark.sql.catalyst.util.{ArrayBasedMapData, ArrayData, GenericArrayData}
import org.apache.spark.sql.types._
import org.apache.spark.unsafe.types.UTF8String

/** A node's rows as the cells of a Spark column. */
abstract class Cells {
  def set(target: InternalRow, ordinal: Int, row: Long): Unit

  /** Consecutive rows as one Spark array. */
  def array(first: Long, length: Long): ArrayData = {
    val items = new GenericInternalRow(Math.toIntExact(length))
    Bytes.times(length)(i => set(items, i.toInt, first + i))
    new GenericArrayData(items.values)
  }
}

object Cells {
  val NaT: Long = Long.MinValue

  /** Iterates over a table as Spark's rows, in one reused object, as Spark expects of a scan. */
  def rows(table: Struct, schema: StructType): Iterator[InternalRow] = {
    val (fields, target) = (new StructCells(table, schema), new SpecificInternalRow(schema))
    new Iterator[InternalRow] {
      private var row = -1L
      def hasNext: Boolean = row + 1 < table.rows
      def next(): InternalRow = {
        row += 1
        fields.fill(target, row)
      }
    }
  }

  def apply(node: Node, sparkType: DataType, nullable: Boolean): Cells = (node, sparkType) match {
    case (masked: Nullable, _) if masked.nulls == 0 => apply(masked.inner, sparkType, nullable)
    case (times @ Dense(dtype, Seq(rows), data), _) if dtype.isTime && MissingTimes.areIn(times) =>
      if (!nullable) invalid("it holds NaT, which is null in Spark, and its Spark type allows none")
      val valid = Bytes.tabulate(rows, 1)(row => if (data.long(row) == NaT) 0 else 1)
      apply(Nullable(times, valid), sparkType, nullable)
    case (masked: Nullable, _) =>
      if (!nullable) invalid("it holds nulls, which its Spark type does not allow")
      new NullableCells(apply(Nulls.blank(masked).inner, sparkType, nullable), masked.valid)
    case (_, _) if Schemas.isVector(sparkType) => vectorCells(node)
    case (_, udt: UserDefinedType[_]) => apply(node, udt.sqlType, nullable)
    case (struct: Struct, schema: StructType) => new StructCells(struct, schema)
    case (_, ArrayType(elementType, containsNull)) =>
      val lists = asLists(node, listDepth(sparkType))
      val items = apply(lists.item, elementType, containsNull)
      objectCells(row => items.array(lists.offsets.long(row), lists.length(row)))
    case (lists: Lists, map: MapType) =>
      val entries = new StructCells(Trees.table(Nulls.inner(lists.item)), Schemas.entryType(map))
      objectCells { row =>
        def part(number: Int) =
          entries.fields(number).array(lists.offsets.long(row), lists.length(row))
        new ArrayBasedMapData(part(0), part(1))
      }
    case (text: Text, _: StringType) if text.content == TextKind.Utf8 =>
      objectCells(row => UTF8String.fromBytes(text.row(row)))
    case (text: Text, BinaryType) if text.content == TextKind.Binary => objectCells(text.row(_))
    case (dense @ Dense(_, Seq(_), _), _) if Schemas.dtypeOf(sparkType).nonEmpty =>
      elementCells(dense, sparkType)
    case _ => unsupported(s"the values do not fit the Spark type ${sparkType.typeName}")
  }

  // A trait of its own, since a function from Long to an object would box the row number.
  private trait ObjectAt { def apply(row: Long): Any }

  private def objectCells(at: ObjectAt): Cells = (target, ordinal, row) =>
    target.update(ordinal, at(row))

  private def listDepth(sparkType: DataType): Int = sparkType match {
    case array: ArrayType => 1 + listDepth(array.elementType)
    case _ => if (Schemas.isVector(sparkType)) 1 else 0
  }

  /** Makes lists, and undoes a shape option by merging the last axes until `axes` are left. */
  private def asLists(node: Node, axes: Int): Lists = Layouts.toLists(node match {
    case dense: Dense if dense.shape.size != axes + 1 && dense.shape.size >= axes =>
      dense.copy(shape = dense.shape.take(axes) :+ dense.shape.drop(axes).product)
    case _ => node
  })

  private def elementCells(node: Dense, sparkType: DataType): Cells = {
    val Dense(dtype, _, data) = Cast.exactly(node, Schemas.elementType(sparkType))
    import dtype.{precision, scale}
    if (sparkType == DateType)
      new ElementCells(Cast.elements(Dense.flat(DType.Int64, data), DType.Int32))
    else if (!dtype.isDecimal) new ElementCells(Dense.flat(dtype, data))
    else if (dtype.size == 8) objectCells(row => Decimal(data.long(row), precision, scale))
    else objectCells(row => Decimal(new BigDecimal(dtype.big(data, row), scale), precision, scale))
  }

  /** Makes a DenseVector of a row that stores every entry, and a SparseVector of any other. */
  private def vectorCells(node: Node): Cells = {
    def doubles(values: Dense) =
      if (values.shape.size == 1) new ElementCells(Cast.exactly(values, DType.Float64))
      else unsupported("a vector must have one dimension")
    def dense(values: ArrayData) = new GenericInternalRow(Array[Any](1.toByte, null, null, values))
    def sparseVector(width: Int, indices: ArrayData, values: ArrayData) =
      new GenericInternalRow(Array[Any](0.toByte, width, indices, values))
    node match {
      case sparse: Sparse =>
        val width = sparse.width.getOrElse(0L)
        if (width > Int.MaxValue) invalid(s"a Spark vector cannot be $width wide")
        val (indices, values) =
          (new ElementCells(Cast.elements(sparse.indices, DType.Int32)), doubles(sparse.values))
        objectCells { row =>
          val first = sparse.offsets.long(row)
          val length = sparse.offsets.long(row + 1) - first
          val entries = values.array(first, length)
          if (length == width) dense(entries)
          else sparseVector(width.toInt, indices.array(first, length), entries)
        }
      case _ =>
        val lists = asLists(node, 1)
        val values = doubles(Layouts.stack(lists.item))
        objectCells(row => dense(values.array(lists.offsets.long(row), lists.length(row))))
    }
  }

  private final class ElementCells(node: Dense) extends Cells {
    private val dtype = node.dtype

    def set(target: InternalRow, ordinal: Int, row: Long): Unit = {
      val bits = node.data.integer(row * dtype.size, dtype.size)
      if (dtype eq DType.Float64) target.setDouble(ordinal, java.lang.Double.longBitsToDouble(bits))
      else if (dtype eq DType.Float32)
        target.setFloat(ordinal, java.lang.Float.intBitsToFloat(bits.toInt))
      else if (dtype eq DType.Int32) target.setInt(ordinal, bits.toInt)
      else if (dtype eq DType.Int16) target.setShort(ordinal, bits.toShort)
      else if (dtype eq DType.Int8) target.setByte(ordinal, bits.toByte)
      else if (dtype eq DType.Bool) target.setBoolean(ordinal, bits != 0)
      else target.setLong(ordinal, bits)
    }

    override def array(first: Long, length: Long): ArrayData =
      UnsafeArrays.copyIn(node.data, dtype.size, first, length)
  }

  private final class NullableCells(inner: Cells, valid: Bytes) extends Cells {
    def set(target: InternalRow, ordinal: Int, row: Long): Unit =
      if (valid.byte(row) == 0) target.setNullAt(ordinal) else inner.set(target, ordinal, row)

    override def array(first: Long, length: Long): ArrayData = {
      val items = inner.array(first, length)
      Bytes.times(length)(i => if (valid.byte(first + i) == 0) items.setNullAt(i.toInt))
      items
    }
  }

  private final class StructCells(node: Struct, schema: StructType) extends Cells {
    private def expected = listed(schema.map(_.name))
    if (node.names.toSet != schema.fieldNames.toSet)
      mismatch(s"the Spark schema has the columns $expected, found ${listed(node.names)}")

    val fields: Array[Cells] =
      schema.fields.map(field =>
        inColumn(field.name)(Cells(node(field.name), field.dataType, field.nullable))
      )

    def fill(target: InternalRow, row: Long): InternalRow = {
      var i = 0
      while (i < fields.length) {
        fields(i).set(target, i, row)
        i += 1
      }
      target
    }

    def set(target: InternalRow, ordinal: Int, row: Long): Unit =
      target.update(ordinal, fill(new SpecificInternalRow(schema), row))
  }
}
