package ndbridge.internal.arrays

import java.lang.reflect.InvocationTargetException

import ndbridge.internal.Errors._
import org.tensorflow.ndarray.NdArray

/** Reads what a Tensor knows beyond an NdArray, by reflection, so as not to need TensorFlow. */
object TensorAccess {
  private val Types = "org.tensorflow.types."
  private val dtypes = Map(
    "TUint8" -> DType.UInt8,
    "TUint16" -> DType.UInt16,
    "TFloat16" -> DType.Float16,
    "TBfloat16" -> DType.BFloat16
  )

  private val tensorType = new ClassValue[Option[Class[_]]] {
    def computeValue(owner: Class[_]): Option[Class[_]] =
      if (owner.isInterface && owner.getName.startsWith(Types)) Some(owner)
      else owner.getInterfaces.flatMap(computeValue(_)).headOption
  }

  /** A Tensor's type if it is unsigned or a 16-bit float, which an NdArray does not show. */
  def dtype(array: AnyRef): Option[DType] =
    tensorType.get(array.getClass).flatMap(found => dtypes.get(found.getSimpleName))

  /** Throws for a closed Tensor, whose elements are freed memory. Asking for its size tells. */
  def checkOpen(array: AnyRef): Unit = for (found <- tensorType.get(array.getClass))
    try found.getMethod("numBytes").invoke(array)
    catch {
      case _: InvocationTargetException =>
        invalid("the Tensor is closed; copy it with NdData.of while it is open")
    }

  /** A TString's own bytes, which its strings would replace where they are not UTF-8. */
  def stringBytes(array: AnyRef): Option[NdArray[_]] =
    tensorType.get(array.getClass).filter(_.getSimpleName == "TString").map { found =>
      found.getMethod("asBytes").invoke(array).asInstanceOf[NdArray[_]]
    }
}
