package ndbridge.internal.arrays

import java.math.BigDecimal

import ndbridge.internal.Errors._
import org.tensorflow.ndarray._
import org.tensorflow.ndarray.impl.dense.AbstractDenseNdArray
import org.tensorflow.ndarray.impl.dimension.DimensionalSpace
import org.tensorflow.ndarray.impl.sparse.AbstractSparseNdArray

/** Copies an NdArray, however it was made, into a node. */
object FromNdArray {
  private val Step = 1 << 14

  def apply(array: NdArray[_], dtype: Option[String]): Node = {
    TensorAccess.checkOpen(array)
    TensorAccess.stringBytes(array) match {
      case Some(bytes) => copyToNode(bytes, dtype.orElse(Some("text")))
      case None => copyToNode(array, dtype)
    }
  }

  private def copyToNode(array: NdArray[_], dtype: Option[String]): Node = {
    val axes = Option(array.shape.asArray).fold(Vector(-1L))(_.toVector)
    if (axes.exists(_ < 0)) invalid(s"the shape ${array.shape} is not fully known")
    val declared = TensorAccess.dtype(array).map(_.name).toSeq ++ dtype
    (primitiveOf(array), array) match {
      case (None, _) => objects(elements(array).toVector, axes, dtype)
      case (Some(as), sparse: SparseNdArray[_, _]) if axes.nonEmpty =>
        val rows = FromSparseNdArray(sparse, axes, as.dtype)
        val typed = rows.copy(values = declared.foldLeft(rows.values)(retyped))
        if (!typed.values.dtype.isNumeric)
          unsupported(s"a sparse array cannot hold ${declared.last}")
        if (axes.size == 2) typed else Reshaped(typed, axes)
      case (Some(_), _) => declared.foldLeft(dense(array))(retyped)
    }
  }

  def dense(array: NdArray[_]): Dense = {
    TensorAccess.checkOpen(array)
    val as = primitiveOf(array).getOrElse(unsupported("expected an array of a primitive type"))
    val axes = array.shape.asArray.toVector
    val out = new BytesBuilder(axes.product * as.dtype.size)
    if (axes.product > 0)
      appendElements(array.asInstanceOf[NdArray[Any]], as.asInstanceOf[Primitive[Any, _]], out)
    Dense(as.dtype, axes, out.result())
  }

  /** Relabels integers as another type of the same size, bit for bit. All else is a cast. */
  def retyped(node: Dense, name: String): Dense = {
    val (from, to) = (node.dtype, DType.named(name))
    val sameBits =
      from.isNumeric && !from.isFloat && from != DType.Bool && to != DType.Bool && from.size == to.size &&
        !to.isDecimal && (!to.isFloat || to.size == 2)
    if (sameBits) node.copy(dtype = to) else Cast.elements(node, to)
  }

  private def primitiveOf(array: NdArray[_]): Option[Primitive[_, _]] = Some(array).collect {
    case _: DoubleNdArray => Primitive.doubles
    case _: FloatNdArray => Primitive.floats
    case _: LongNdArray => Primitive.longs
    case _: IntNdArray => Primitive.ints
    case _: ShortNdArray => Primitive.shorts
    case _: ByteNdArray => Primitive.bytes
    case _: BooleanNdArray => Primitive.booleans
  }

  // Always by way of a heap array: ndarray's copies into NIO buffers put elements in wrong places.
  private def appendElements[T](array: NdArray[T], as: Primitive[T, _], out: BytesBuilder): Unit = {
    val count = array.shape.size
    def through(capacity: Long)(fill: (buffer.DataBuffer[T], Long, Long) => Any): Unit = {
      val (scratch, heap) = as.scratch(capacity.toInt)
      for (start <- 0L until count by capacity) {
        val length = math.min(capacity, count - start)
        fill(heap, start, length)
        FromPlain.append(scratch, length.toInt, as.dtype, out)
      }
    }
    array match {
      case whole: AbstractDenseNdArray[_, _] if !whole.dimensions.isSegmented =>
        through(math.min(count, Step.toLong)) { (heap, at, length) =>
          val run = whole.slice(at, DimensionalSpace.create(Shape.of(length)))
          run.asInstanceOf[NdArray[T]].copyTo(heap)
        }
      case _: AbstractDenseNdArray[_, _] if count < (1 << 27) =>
        through(count)((heap, _, _) => array.copyTo(heap))
      case _: AbstractDenseNdArray[_, _] if array.rank > 1 =>
        Bytes.times(array.shape.get(0))(row => appendElements(array.get(row), as, out))
      case _ => elements(array).foreach(value => out.integer(bits(value), as.dtype.size))
    }
  }

  /** Iterates over boxed elements. It is slow, and serves arrays of objects or with no buffer. */
  def elements(array: NdArray[_]): Iterator[Any] = {
    val (sizes, at) = (array.shape.asArray, new Array[Long](array.rank))
    var left = sizes.product
    new Iterator[Any] {
      def hasNext: Boolean = left > 0
      def next(): Any = {
        val value = array.getObject(at: _*)
        ToNdArray.advance(at, sizes)
        left -= 1
        value
      }
    }
  }

  def bits(value: Any): Long = value match {
    case double: Double => java.lang.Double.doubleToRawLongBits(double)
    case float: Float => java.lang.Float.floatToRawIntBits(float).toLong
    case flag: Boolean => if (flag) 1 else 0
    case number => number.asInstanceOf[Number].longValue
  }

  def hasZeroDefault(array: SparseNdArray[_, _]): Boolean = array match {
    case sparse: AbstractSparseNdArray[_, _] => bits(sparse.getDefaultValue) == 0
    case _ => false
  }

  def objects(all: Vector[Any], axes: Vector[Long], declared: Option[String]): Node = {
    val present = all.collect {
      case decimal: scala.math.BigDecimal => decimal.bigDecimal
      case other if other != null => other
    }
    if (present.map(_.getClass).distinct.size > 1)
      unsupported("an array must hold one type of object")
    val boxed = present.headOption.collect {
      case _: Double => DType.Float64
      case _: Float => DType.Float32
      case _: Long => DType.Int64
      case _: Int => DType.Int32
      case _: Short => DType.Int16
      case _: Byte => DType.Int8
      case _: Boolean => DType.Bool
    }
    val flat = (present.headOption, boxed) match {
      case (_, Some(dtype)) =>
        val data = Bytes.tabulate(present.size.toLong, dtype.size)(i => bits(present(i.toInt)))
        declared.foldLeft(Dense.flat(dtype, data))(retyped)
      case (Some(_: String), _) =>
        textNode(declared.getOrElse("text"), present.map(s => Text.utf8(s.toString)))
      case (Some(_: Array[Byte]), _) =>
        textNode(declared.getOrElse("bytes"), present.map(_.asInstanceOf[Array[Byte]]))
      case (None, _) if declared.forall(Set("text", "bytes")) =>
        textNode(declared.getOrElse("text"), Nil)
      case (None | Some(_: BigDecimal), _) =>
        decimals(present.map(_.asInstanceOf[BigDecimal]), declared)
      case (Some(other), _) =>
        unsupported(s"cannot store objects of ${other.getClass}; nothing is serialized")
    }
    flat match {
      case _ if present.size < all.size =>
        if (axes.size != 1)
          invalid(s"only an array of one axis can hold nulls, found ${Layouts.shown(axes)}")
        Nulls.among(flat, all)
      case dense: Dense => dense.copy(shape = axes)
      case text: Text if axes.size != 1 => Reshaped(text, axes)
      case _ => flat
    }
  }

  private def textNode(kind: String, rows: Seq[Array[Byte]]): Text = {
    val content = TextKind.find(kind).getOrElse(unsupported(s"cannot cast text or bytes to $kind"))
    val data = new BytesBuilder
    rows.foreach(row => data.append(row, 0, row.length))
    Text(content, Runs.ofLengths(rows.size.toLong)(i => rows(i.toInt).length.toLong), data.result())
  }

  /** Stores decimals as declared, or else at their largest scale, in 8 bytes if they fit. */
  private def decimals(values: Vector[BigDecimal], declared: Option[String]): Dense = {
    val scale = (0 +: values.map(_.scale)).max
    val digits = scale + (0 +: values.filter(_.signum != 0).map(v => v.precision - v.scale)).max
    if (declared.isEmpty && digits > 38)
      invalid(s"decimals can have 38 digits, but these need $digits")
    val dtype = DType.named(declared.getOrElse(s"decimal(${if (digits <= 18) 18 else 38},$scale)"))
    if (values.nonEmpty && !dtype.isDecimal) Cast.elements(decimals(values, None), dtype)
    else {
      val out = new BytesBuilder
      values.foreach(Cast.putDecimal(_, dtype, out))
      Dense.flat(dtype, out.result())
    }
  }
}

/** ndarray's coordinate lists, which nothing has checked or sorted, as sparse rows. */
object FromSparseNdArray {
  def apply(array: SparseNdArray[_, _], axes: Vector[Long], dtype: DType): Sparse =
    // A slice has no coordinates, and another default is not zero: both must be read in full.
    if (array.getIndices == null || !FromNdArray.hasZeroDefault(array))
      scanForNonzeros(array, axes, dtype)
    else {
      val coordinates = FromNdArray.dense(array.getIndices)
      val values = FromNdArray.dense(array.getValues.asInstanceOf[NdArray[_]])
      if (values.shape.size != 1 || coordinates.count != values.count * axes.size)
        invalid(s"a sparse array of rank ${axes.size} needs that many coordinates for each value")
      fromCoordinates(coordinates.data, values, axes)
    }

  /** Builds sparse rows from values in any order, each with a long for each axis. */
  def fromCoordinates(coordinates: Bytes, values: Dense, axes: Vector[Long]): Sparse = {
    val (sizes, count) = (axes.toArray, Math.toIntExact(values.count))
    if (axes.map(BigInt(_)).product > Long.MaxValue) invalid("the shape has over 2^63 elements")
    val places = new Array[Long](count)
    Bytes.times(coordinates.size / 8) { i =>
      val size = sizes((i % sizes.length).toInt)
      val coordinate = coordinates.long(i)
      if (coordinate < 0 || coordinate >= size)
        invalid(s"the coordinate $coordinate is outside the shape ${Layouts.shown(axes)}")
      places((i / sizes.length).toInt) = places((i / sizes.length).toInt) * size + coordinate
    }
    val (sorted, order) = (places.clone, new Array[Long](count))
    java.util.Arrays.sort(sorted)
    Bytes.times(count.toLong) { i =>
      if (i > 0 && sorted(i.toInt) == sorted(i.toInt - 1))
        invalid("a sparse array has two values at one position, so its value there is unclear")
      order(java.util.Arrays.binarySearch(sorted, places(i.toInt))) = i
    }
    val rising = Bytes.tabulate(count.toLong, 8)(i => sorted(i.toInt))
    fromPlaces(rising, values.take(Selection.of(order)), axes)
  }

  private def scanForNonzeros(
      array: SparseNdArray[_, _],
      axes: Vector[Long],
      dtype: DType
  ): Sparse = {
    val (places, values) = (new BytesBuilder, new BytesBuilder)
    var place = 0L
    for (element <- FromNdArray.elements(array)) {
      val bits = FromNdArray.bits(element)
      if (bits != 0) {
        places.long(place)
        values.integer(bits, dtype.size)
      }
      place += 1
    }
    fromPlaces(places.result(), Dense.flat(dtype, values.result()), axes)
  }

  /** Builds sparse rows from values and their rising positions in row-major order. */
  private def fromPlaces(places: Bytes, values: Dense, axes: Vector[Long]): Sparse = {
    val (width, index) = (axes.last, DType.ofIndices(axes.last))
    var entry = 0L
    val offsets = Bytes.tabulate(axes.init.product + 1, 8) { row =>
      while (entry < values.count && places.long(entry) < row * width) entry += 1
      entry
    }
    val indices = Bytes.tabulate(values.count, index.size)(places.long(_) % width)
    Sparse(offsets, Dense.flat(index, indices), values, Some(width))
  }
}
