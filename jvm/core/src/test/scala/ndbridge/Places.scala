package ndbridge

import org.tensorflow.ndarray.LongNdArray

/** The places of a batch's rows in any subset, which tests of the order need and users do not. */
object Places {
  def of(batch: Batch): LongNdArray = batch.numbered.longs()
}
