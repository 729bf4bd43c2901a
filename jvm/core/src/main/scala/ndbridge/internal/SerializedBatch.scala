package ndbridge.internal

import ndbridge.{Batch, NdData}

/** The last two are null if the batch has none, as in what 0.2.0 and earlier serialized. */
@SerialVersionUID(1L)
final class SerializedBatch(
    table: NdData,
    numbers: NdData,
    epoch: Long,
    checkpoint: String,
    sourceRows: NdData
) extends Serializable {
  protected def readResolve(): AnyRef =
    Batch.restored(table, numbers, epoch, Option(checkpoint), Option(sourceRows))
}
