package ndbridge.spark

import ndbridge.NdbridgeException.invalid
import ndbridge.arrays._
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters
import org.apache.spark.sql.catalyst.util.ArrayData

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
      check(vector.getInt(1), indices, elements.numElements())
      addVector(vector.getInt(1), indices, elements)
    }
  }

  protected def addElements(elements: ArrayData): Unit =
    if (!UnsafeArrays.copyOut(elements, 8, values))
      Bytes.times(elements.numElements().toLong)(i =>
        values.room(8).putDouble(elements.getDouble(i.toInt))
      )

  private def check(size: Int, indices: ArrayData, count: Int): Unit = {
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

/** Dense if every row is dense; else sparse, with each dense row in full. */
private final class VectorBuilder extends VectorCellBuilder {
  private val indices = new BytesBuilder
  private var width = -1
  private var hadDense = false
  private var allDense = true

  protected def addVector(size: Int, columns: ArrayData, elements: ArrayData): Long = {
    if (width >= 0 && size != width) ColumnType.unequalWidths(width.toLong, size.toLong)
    width = size
    if (columns == null) hadDense = true else becomeSparse()
    if (columns == null && !allDense) addEveryIndex()
    if (columns != null && !UnsafeArrays.copyOut(columns, 4, indices))
      Bytes.times(columns.numElements().toLong)(i =>
        indices.room(4).putInt(columns.getInt(i.toInt))
      )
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
    else
      Sparse(
        offsets.result(),
        Dense.flat(DType.Int32, indices.result()),
        Dense.flat(DType.Float64, values.result()),
        Some(width.toLong).filter(_ >= 0),
        hadDense
      )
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
