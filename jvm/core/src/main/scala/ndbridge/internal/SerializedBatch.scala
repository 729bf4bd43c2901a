package ndbridge.internal

import ndbridge.{Batch, NdData}
import ndbridge.internal.arrays.{Layouts, Trees}
import ndbridge.internal.table.Meaning

@SerialVersionUID(1L)
final class SerializedBatch(table: NdData, numbers: NdData, epoch: Long, nextStart: Long)
    extends Serializable {
  protected def readResolve(): AnyRef =
    new Batch(
      Trees.table(table.node),
      Layouts.stack(numbers.node).data,
      epoch,
      nextStart,
      Meaning.Unknown
    )
}
