package ndbridge

import org.tensorflow.ndarray.{DoubleNdArray, LongNdArray}

/** One number for each feature of a column. A feature with a `count` of 0 has NaN for the rest.
  * {{{
  * val statistics = dataset.statistics("features")
  * val (mean, std) = (statistics.mean(), statistics.std())
  * }}}
  */
final class Statistics private[ndbridge] (table: NdData) {

  /** The rows that are not null, and in which the feature is not NaN. */
  def count(): LongNdArray = table.longs("count")

  /** The mean of the values that `count` counts. */
  def mean(): DoubleNdArray = table.doubles("mean")

  /** The standard deviation of the population, which divides by `count`. */
  def std(): DoubleNdArray = table.doubles("std")

  /** The least value. */
  def min(): DoubleNdArray = table.doubles("min")

  /** The greatest value. */
  def max(): DoubleNdArray = table.doubles("max")

  /** The number of features. */
  override def toString: String = s"Statistics(${table.rows} features)"
}
