package ndbridge

import org.tensorflow.ndarray.{DoubleNdArray, LongNdArray}

/** One number for each feature of a column. A feature with a `count` of 0 has NaN for the rest. */
final class Statistics private[ndbridge] (table: NdData) {

  /** The rows that are not null, and in which the feature is not NaN. */
  def count(): LongNdArray = table.longs("count")
  def mean(): DoubleNdArray = table.doubles("mean")

  /** The standard deviation of the population, which divides by `count`. */
  def std(): DoubleNdArray = table.doubles("std")
  def min(): DoubleNdArray = table.doubles("min")
  def max(): DoubleNdArray = table.doubles("max")

  override def toString: String = s"Statistics(${table.rows} features)"
}
