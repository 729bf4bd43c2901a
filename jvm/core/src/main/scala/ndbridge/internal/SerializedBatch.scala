package ndbridge.internal

import ndbridge.{Batch, NdData}
import ndbridge.internal.arrays.{Layouts, Trees}

@SerialVersionUID(1L)
final class SerializedBatch(table: NdData, numbers: NdData) extends Serializable {
  protected def readResolve(): AnyRef =
    new Batch(Trees.table(table.node), Layouts.stack(numbers.node).data)
}
