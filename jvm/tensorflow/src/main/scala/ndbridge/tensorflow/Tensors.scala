package ndbridge.tensorflow

import java.nio.ByteBuffer

import ndbridge.NdData
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import org.bytedeco.javacpp.Pointer
import org.tensorflow.{SparseTensor, Tensor}
import org.tensorflow.ndarray.{NdArray, Shape}
import org.tensorflow.ndarray.buffer.DataStorageVisitor
import org.tensorflow.types._
import org.tensorflow.types.family.TType

/** Copies arrays into TensorFlow's memory and back, in bulk. The caller closes every tensor that it
  * gets, and nothing here keeps a reference to one.
  * {{{
  * val images = IdxFile.load("images.idx") // uint8
  * val pixels = Tensors.dense(images, classOf[TUint8])
  * val floats = Tensors.dense(images.cast("float32"), classOf[TFloat32]) // 0 to 255
  * Seq(pixels, floats).foreach(_.close())
  * }}}
  */
object Tensors {
  private val Step = 1 << 16

  private val types = Map[DType, Class[_ <: TType]](
    DType.Bool -> classOf[TBool],
    DType.UInt8 -> classOf[TUint8],
    DType.UInt16 -> classOf[TUint16],
    DType.Int32 -> classOf[TInt32],
    DType.Int64 -> classOf[TInt64],
    DType.Float16 -> classOf[TFloat16],
    DType.BFloat16 -> classOf[TBfloat16],
    DType.Float32 -> classOf[TFloat32],
    DType.Float64 -> classOf[TFloat64]
  )

  /** A dense tensor of the same element type. int8 and int16 widen to `TInt32`. uint32 and times
    * become `TInt64`, and so does uint64 if every value fits. Text and bytes become `TString`.
    *
    * @param value one array, as anything that `NdData.of` takes. Sparse rows are made dense.
    * @throws ndbridge.NdbridgeException for decimals, nulls, or uneven lists that are not `padded`
    */
  def dense(value: Any): TType = {
    val data = asData(value)
    if (TextKind.find(data.dtype).nonEmpty) TString.tensorOfBytes(data.binaries())
    else data.named(of(ToNdArray.numbers(data.node)))
  }

  /** The coordinates, values and shape of a sparse array. Closing it closes all three.
    *
    * @param value vectors or lists of numbers, as anything that `NdData.of` takes. Each item of a
    *   list, such as an id to look up, is a value at its place in its row.
    * @throws ndbridge.NdbridgeException for anything else, and for nulls
    */
  def sparse(value: Any): SparseTensor[TType] = {
    val data = asData(value)
    data.named {
      val (rows, axes) = ToNdArray.sparseRows(data.node)
      val values = of(rows.values) // first, since it alone can be refused
      val coordinates = of(ToNdArray.coordinateTable(rows, axes)).asInstanceOf[TInt64]
      val shape = TInt64.vectorOf(axes: _*)
      // The sparse tensor takes references of its own, and ours would keep the parts alive.
      try SparseTensor.of(coordinates, values, shape)
      finally Seq[Tensor](coordinates, values, shape).foreach(_.close())
    }
  }

  /** As `dense(value)`, with its static type.
    *
    * @param as the class of tensor that is expected, such as `classOf[TFloat32]`
    * @throws ndbridge.SchemaException if it is of another class, since nothing is converted
    */
  def dense[T <: TType](value: Any, as: Class[T]): T = {
    val tensor = dense(value)
    check(value, tensor, as)
    as.cast(tensor)
  }

  /** As `sparse(value)`, with its static type.
    *
    * @param as the class of tensor that is expected, such as `classOf[TFloat32]`
    * @throws ndbridge.SchemaException if it is of another class, since nothing is converted
    */
  def sparse[T <: TType](value: Any, as: Class[T]): SparseTensor[T] = {
    val tensor = sparse(value)
    check(value, tensor, as)
    tensor.asInstanceOf[SparseTensor[T]]
  }

  private def check(value: Any, tensor: Tensor, as: Class[_]): Unit = {
    val found = tensor.asInstanceOf[TType].`type`
    if (!as.isAssignableFrom(found)) {
      tensor.close()
      val advice = types.collectFirst {
        case (dtype, `as`) if found != classOf[TString] =>
          s"""; convert it first with NdData's cast("$dtype")"""
      }
      asData(value).named {
        mismatch(s"expected ${as.getSimpleName}, found ${found.getSimpleName}${advice.mkString}")
      }
    }
  }

  /** A copy of a dense or sparse tensor, with its exact element type. The tensor stays open.
    *
    * @throws ndbridge.NdbridgeException if it is closed, or of a type that ndbridge lacks
    */
  def toData(tensor: Tensor): NdData = tensor match {
    case strings: TString => NdData.of(strings)
    case array: NdArray[_] if tensor.isSparse => NdData.of(array)
    case _ =>
      TensorAccess.checkOpen(tensor)
      val dtype = types
        .collectFirst { case (dtype, tensorType) if tensorType.isInstance(tensor) => dtype }
        .getOrElse(unsupported(s"a tensor of ${tensor.dataType} cannot be stored"))
      val (axes, memory) = (tensor.shape.asArray.toVector, tensor.asRawTensor.data)
      val size = axes.product * dtype.size
      val out = new BytesBuilder(size)
      while (out.size < size) {
        val piece = out.room(1)
        memory
          .slice(out.size, piece.remaining.toLong)
          .read(piece.array, piece.position(), piece.remaining)
        piece.position(piece.limit)
      }
      NdData.wrap(Dense(dtype, axes, out.result()))
  }

  private def asData(value: Any): NdData = {
    val data = NdData.of(value)
    for (several <- Some(Nulls.inner(data.node)).collect { case named: Named => named.names })
      unsupported(
        s"a tensor holds one array, found the columns ${listed(several)}; choose one, as in " +
          "batch(name), or make one matrix of them with OpenOptions.stack"
      )
    Some(value).collect { case own: NdData => own }.getOrElse(data) // which names it in errors
  }

  private def of(node: Dense): TType = {
    val dtype = node.dtype
    if (dtype.isDecimal) unsupported(s"TensorFlow has no $dtype; cast it to float64 first")
    val fitted =
      if (types.contains(dtype)) node
      else Cast.elements(node, if (dtype.size <= 2) DType.Int32 else DType.Int64)
    val tensor: TType = Tensor.of(types(fitted.dtype), Shape.of(node.shape: _*))
    fitted.data.deferred match {
      case Some(rows: MappedRows) => rows.copyTo(memoryOf(tensor))
      case _ => if (fitted.data.size > 0) copy(fitted.data, tensor)
    }
    tensor
  }

  /** A view of a tensor of under 2 GiB, which must not be used once that is closed. */
  private def memoryOf(tensor: Tensor): ByteBuffer =
    tensor.asRawTensor.data.accept(new DataStorageVisitor[ByteBuffer] {
      override def visit(start: Long, length: Long, scale: Long): ByteBuffer =
        new Memory(start, length).asByteBuffer
      override def visit(buffer: ByteBuffer): ByteBuffer = buffer
      def fallback(): ByteBuffer = unsupported("this TensorFlow Java hides a tensor's memory")
    })

  private final class Memory(start: Long, length: Long) extends Pointer {
    address = start
    capacity(length)
  }

  // TensorFlow Java copies from a mapped buffer one element at a time, but from an array at once.
  private def copy(data: Bytes, tensor: Tensor): Unit = {
    val memory = tensor.asRawTensor.data
    lazy val block = new Array[Byte](Step)
    var position = 0L
    def write(array: Array[Byte], offset: Int, length: Int): Unit = {
      memory.slice(position, length.toLong).write(array, offset, length)
      position += length
    }
    for (piece <- data.buffers)
      if (piece.hasArray) write(piece.array, piece.arrayOffset, piece.remaining)
      else
        while (piece.hasRemaining) {
          val length = math.min(Step, piece.remaining)
          piece.get(block, 0, length)
          write(block, 0, length)
        }
  }
}
