package ndbridge.internal

import ndbridge.{Batch, NdData}

/** A batch's serial form. The last two fields may be null, as in those of 0.2.0 and earlier. */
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
