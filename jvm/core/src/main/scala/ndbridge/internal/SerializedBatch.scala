package ndbridge.internal

import ndbridge.{Batch, NdData}

@SerialVersionUID(1L)
final class SerializedBatch(table: NdData, numbers: NdData, epoch: Long, nextStart: Long)
    extends Serializable {
  protected def readResolve(): AnyRef = Batch.restored(table, numbers, epoch, nextStart)
}
