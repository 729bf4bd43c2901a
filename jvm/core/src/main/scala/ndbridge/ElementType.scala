package ndbridge

import ndbridge.internal.arrays.DType

/** The type of an array's elements. `name` is what `NdData.dtype` returns. */
final class ElementType private (val name: String) {
  override def toString: String = name
  override def hashCode: Int = name.hashCode
  override def equals(that: Any): Boolean = that.isInstanceOf[ElementType] && that.toString == name
}

object ElementType {
  val Bool: ElementType = of("bool")
  val Int8: ElementType = of("int8")
  val Int16: ElementType = of("int16")
  val Int32: ElementType = of("int32")
  val Int64: ElementType = of("int64")
  val UInt8: ElementType = of("uint8")
  val UInt16: ElementType = of("uint16")
  val UInt32: ElementType = of("uint32")
  val UInt64: ElementType = of("uint64")
  val Float16: ElementType = of("float16")
  val BFloat16: ElementType = of("bfloat16")
  val Float32: ElementType = of("float32")
  val Float64: ElementType = of("float64")
  val Text: ElementType = of("text")
  val Bytes: ElementType = of("bytes")

  def decimal(precision: Int, scale: Int): ElementType = of(s"decimal($precision,$scale)")

  /** Any type by its name, including times such as "datetime64[us]". */
  def of(name: String): ElementType =
    new ElementType(if (name == "text" || name == "bytes") name else DType.named(name).name)
}
