package ndbridge.internal.arrays

import java.lang.{Double => JDouble}
import java.util.Arrays

import ndbridge.internal.Errors._

/** Gathers each feature's count, mean, spread and range in one pass, by Welford's method. */
final class Moments(column: ColumnType) {
  private val width = {
    val features = column.logical match {
      case VectorOf(_, width) => width.toOption.getOrElse(0L)
      case DenseOf(dtype, shape) if dtype.isNumeric => shape.product
      case _ => mismatch(s"statistics need numbers, vectors or arrays of one shape, found $column")
    }
    Layouts.checkDenseSize(Seq(7, features), DType.Float64, "use fewer features")
    Math.toIntExact(features)
  }
  private val stored, nans, finite = new Array[Long](width)
  private val means, squares, least, most = new Array[Double](width)
  private var rows = 0L
  Arrays.fill(least, Double.PositiveInfinity)
  Arrays.fill(most, Double.NegativeInfinity)

  def add(node: Node): Unit = node match {
    case nullable: Nullable => add(Nulls.present(nullable))
    case sparse: Sparse =>
      rows += sparse.rows
      Bytes.times(sparse.values.count)(i => add(sparse.index(i).toInt, doubleAt(sparse.values, i)))
    case _ =>
      val dense = Layouts.stack(node)
      rows += dense.rows
      Bytes.times(dense.rows) { row =>
        Bytes.times(width.toLong)(i => add(i.toInt, doubleAt(dense, row * width + i)))
      }
  }

  def result: Struct = {
    def count(i: Int) = rows - nans(i)
    def zeros(i: Int) = rows - stored(i) // the entries that sparse rows leave out
    def min(i: Int) = if (zeros(i) > 0) math.min(least(i), 0.0) else least(i)
    def max(i: Int) = if (zeros(i) > 0) math.max(most(i), 0.0) else most(i)
    def share(i: Int) = finite(i).toDouble / count(i)
    def isFinite(i: Int) = finite(i) + nans(i) == stored(i)
    def mean(i: Int) = if (isFinite(i)) means(i) * share(i) else min(i) + max(i)
    def std(i: Int) =
      if (!isFinite(i)) Double.NaN
      else math.sqrt((squares(i) + means(i) * zeros(i) * share(i) * means(i)) / count(i))
    def each(dtype: DType)(bits: Int => Long) =
      Dense.flat(dtype, Bytes.tabulate(width.toLong, 8)(i => bits(i.toInt)))
    def doubles(value: Int => Double) = each(DType.Float64) { i =>
      JDouble.doubleToLongBits(if (count(i) == 0) Double.NaN else value(i))
    }
    val fields = Vector(
      "count" -> each(DType.Int64)(count(_)),
      "mean" -> doubles(mean(_)),
      "std" -> doubles(std(_)),
      "min" -> doubles(min(_)),
      "max" -> doubles(max(_))
    )
    Struct(fields, width.toLong)
  }

  private def add(feature: Int, value: Double): Unit = {
    stored(feature) += 1
    if (value < least(feature)) least(feature) = value
    if (value > most(feature)) most(feature) = value
    if (JDouble.isNaN(value)) nans(feature) += 1
    else if (JDouble.isFinite(value)) {
      val step = value - means(feature)
      finite(feature) += 1
      means(feature) += step / finite(feature)
      squares(feature) += step * (value - means(feature))
    }
  }

  private def doubleAt(values: Dense, index: Long): Double = {
    val bits = values.dtype.long(values.data, index)
    if (values.dtype.isFloat) Floats.decode(bits, values.dtype)
    else if (values.dtype.isUnsigned && bits < 0) ((bits >>> 1) | (bits & 1)).toDouble * 2
    else bits.toDouble
  }
}
