package ndbridge.tensorflow

import scala.collection.mutable.ArrayBuffer

import ndbridge.NdData
import ndbridge.internal.Errors._
import org.tensorflow.{SparseTensor, Tensor}
import org.tensorflow.types.family.TType

/** Makes tensors of a batch's columns as [[Tensors]] does, and owns them: closing this closes them
  * all. A tensor must not be touched after that, since TensorFlow Java would read freed memory.
  * {{{
  * for (batch <- dataset.batches(256)) Using.resource(new BatchTensors(batch)) { tensors =>
  *   session.runner.feed(x, tensors.dense("features")).addTarget(step).run()
  * }
  * }}}
  *
  * @param batch a batch, or any other named arrays
  */
final class BatchTensors(batch: NdData) extends AutoCloseable {
  private val owned = ArrayBuffer.empty[Tensor]
  private var closed = false

  /** A dense tensor of a column.
    *
    * @throws ndbridge.SchemaException if there is no such column
    * @throws ndbridge.NdbridgeException if `Tensors.dense` refuses it, or this is closed
    */
  def dense(column: String): TType = dense(batch(column))

  /** A sparse tensor of a column. A session takes its parts: `indices`, `values` and `denseShape`.
    *
    * @throws ndbridge.SchemaException if there is no such column
    * @throws ndbridge.NdbridgeException if `Tensors.sparse` refuses it, or this is closed
    */
  def sparse(column: String): SparseTensor[TType] = sparse(batch(column))

  /** A dense tensor of any other value, such as a column's `lengths()`. */
  def dense(value: Any): TType = own(Tensors.dense(value))

  /** A sparse tensor of any other value. */
  def sparse(value: Any): SparseTensor[TType] = own(Tensors.sparse(value))

  /** As `dense(column)`, with its static type.
    *
    * @param as the class of tensor that is expected, such as `classOf[TFloat32]`
    * @throws ndbridge.SchemaException if it is of another class, since nothing is converted
    */
  def dense[T <: TType](column: String, as: Class[T]): T = dense(batch(column), as)

  /** As `dense(value)`, with its static type. */
  def dense[T <: TType](value: Any, as: Class[T]): T = own(Tensors.dense(value, as))

  /** As `sparse(column)`, with its static type.
    *
    * @param as the class of tensor that is expected, such as `classOf[TFloat32]`
    * @throws ndbridge.SchemaException if it is of another class, since nothing is converted
    */
  def sparse[T <: TType](column: String, as: Class[T]): SparseTensor[T] = sparse(batch(column), as)

  /** As `sparse(value)`, with its static type. */
  def sparse[T <: TType](value: Any, as: Class[T]): SparseTensor[T] =
    own(Tensors.sparse(value, as))

  /** Closes every tensor that this has made. A second call does nothing. */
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
