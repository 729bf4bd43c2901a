package ndbridge.tensorflow

import scala.collection.mutable.ArrayBuffer

import ndbridge.NdData
import ndbridge.internal.Errors._
import org.tensorflow.{SparseTensor, Tensor}
import org.tensorflow.types.family.TType

/** Makes tensors of a batch's columns, and owns them: closing this closes them all. A tensor must
  * not be touched after that, since TensorFlow Java would read freed memory.
  */
final class BatchTensors(batch: NdData) extends AutoCloseable {
  private val owned = ArrayBuffer.empty[Tensor]
  private var closed = false

  def dense(column: String): TType = dense(batch(column))

  /** A session takes its three parts: `indices`, `values` and `denseShape`. */
  def sparse(column: String): SparseTensor[TType] = sparse(batch(column))

  /** For what is derived from a column, such as `batch("words").padded()`, or its `lengths()`. */
  def dense(value: Any): TType = own(Tensors.dense(value))
  def sparse(value: Any): SparseTensor[TType] = own(Tensors.sparse(value))
  def dense(data: NdData): TType = dense(data: Any)
  def sparse(data: NdData): SparseTensor[TType] = sparse(data: Any)

  /** With no cast, as in `dense("label", classOf[TInt64])`. Another type is an error. */
  def dense[T <: TType](column: String, as: Class[T]): T = dense(batch(column), as)
  def dense[T <: TType](value: Any, as: Class[T]): T = own(Tensors.dense(value, as))
  def sparse[T <: TType](column: String, as: Class[T]): SparseTensor[T] = sparse(batch(column), as)
  def sparse[T <: TType](value: Any, as: Class[T]): SparseTensor[T] =
    own(Tensors.sparse(value, as))

  def close(): Unit = {
    closed = true
    owned.foreach(_.close())
    owned.clear()
  }

  private def own[T <: Tensor](make: => T): T = {
    if (closed) invalid("these tensors are closed")
    val tensor = make
    owned += tensor
    tensor
  }
}
