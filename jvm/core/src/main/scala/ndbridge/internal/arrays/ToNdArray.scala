package ndbridge.internal.arrays

import java.math.BigDecimal
import java.util.function.LongFunction

import scala.reflect.ClassTag

import ndbridge.internal.Errors._
import org.tensorflow.ndarray.{NdArray, NdArrays, Shape}
import org.tensorflow.ndarray.buffer.DataBuffers

/** Nodes as ndarray's own types. */
object ToNdArray {
  val MaxElements: Int = Int.MaxValue - 16 // of one array of the JVM
  private val IfUneven = "; call padded() first, or read its offsets and values"

  def dense[T, A <: NdArray[T]](node: Node, as: Primitive[T, A]): A = {
    val dense = readable(node, as)(_.accessor)
    as.view(checkedShape(dense.shape), dense)
  }

  /** The elements, if `as` reads their type. `accessor` names the method for another type. */
  def readable(node: Node, as: Primitive[_, _])(accessor: Primitive[_, _] => String): Dense = {
    val dense = numbers(node)
    if (!as.reads(dense.dtype)) {
      val fitting = Primitive.all.find(_.reads(dense.dtype)).fold("decimals")(accessor)
      val cast = s"""convert it first with cast("${as.dtype}")"""
      // The accessor of its own size would show a uint8 of 255 as -1.
      val isSigned = !dense.dtype.name.startsWith("uint")
      val advice = if (isSigned) s"read it with $fitting, or $cast" else cast
      unsupported(s"expected ${as.dtype}, found ${dense.dtype}; $advice")
    }
    dense
  }

  /** One dense array, or an error in the words of `NdData`'s methods. */
  def numbers(node: Node): Dense = withoutNulls(node) match {
    case named: Named =>
      unsupported(s"expected one array, found ${listed(named.names)}; choose one by its name")
    case text: Text =>
      unsupported(s"expected numbers, found ${text.kind}; read it with strings or binaries")
    case other => Layouts.stack(other, IfUneven)
  }

  def sparse[T, A <: NdArray[T], S](node: Node, as: Primitive[T, A]): S = {
    val (rows, axes) = sparseRows(node)
    val coordinates = dense(coordinateTable(rows, axes), Primitive.longs)
    as.sparse(coordinates, dense(rows.values, as), checkedShape(axes)).asInstanceOf[S]
  }

  /** The array as sparse rows along its last axis, and its full shape. */
  def sparseRows(node: Node): (Sparse, Vector[Long]) = withoutNulls(node) match {
    case Reshaped(sparse: Sparse, axes) => (sparse, axes)
    case lists @ Lists(offsets, ids @ Dense(dtype, Seq(_), _)) if dtype.isNumeric =>
      val places = new BytesBuilder(8 * ids.rows) // each item is an entry, at its place in its row
      Bytes.times(lists.rows)(row => Bytes.times(lists.length(row))(places.long(_)))
      val indices = Dense.flat(DType.Int64, places.result())
      (Sparse(offsets, indices, ids, Some(lists.longest)), Vector(lists.rows, lists.longest))
    case lists: Lists if !lists.item.isInstanceOf[Dense] =>
      val (sparse, axes) = sparseRows(lists.item)
      (sparse, Vector(lists.rows, Layouts.commonLength(lists, IfUneven)) ++ axes.tail)
    case other =>
      val sparse = Layouts.asSparse(if (other.isInstanceOf[Lists]) numbers(other) else other)
      (sparse, Vector(sparse.rows, sparse.width.getOrElse(0L)))
  }

  /** One row of coordinates for each entry, in row-major order. */
  def coordinateTable(sparse: Sparse, axes: Vector[Long]): Dense = {
    val out = new BytesBuilder(8 * sparse.values.count * axes.size)
    val (sizes, leading) = (axes.init.toArray, new Array[Long](axes.size - 1))
    Bytes.times(sparse.rows) { row =>
      var entry = sparse.offsets.long(row)
      val end = sparse.offsets.long(row + 1)
      while (entry < end) {
        var axis = 0
        while (axis < leading.length) {
          out.long(leading(axis))
          axis += 1
        }
        out.long(sparse.index(entry))
        entry += 1
      }
      advance(leading, sizes)
    }
    Dense(DType.Int64, Vector(sparse.values.count, axes.size.toLong), out.result())
  }

  /** Steps to the next coordinates in row-major order. */
  def advance(coordinates: Array[Long], sizes: Array[Long]): Unit = {
    var axis = coordinates.length - 1
    while (axis >= 0 && coordinates(axis) + 1 == sizes(axis)) {
      coordinates(axis) = 0
      axis -= 1
    }
    if (axis >= 0) coordinates(axis) += 1
  }

  def binaries(node: Node): NdArray[Array[Byte]] = {
    val (text, axes) = textRows(node)
    objectArray(axes)(text.row(_))
  }

  def strings(node: Node): NdArray[String] = {
    val (text, axes) = textRows(node)
    objectArray(axes) { row =>
      val string = text.phrase(row).string
      if (string == null) invalid(s"row $row is not UTF-8; read it with binaries") else string
    }
  }

  def decimals(node: Node): NdArray[BigDecimal] = {
    val Dense(dtype, axes, data) = numbers(node)
    if (!dtype.isDecimal) unsupported(s"expected decimals, found $dtype")
    objectArray(axes)(i => new BigDecimal(dtype.big(data, i), dtype.scale))
  }

  /** Returns the node, or throws if it can hold nulls. */
  def withoutNulls(node: Node): Node = node match {
    case nullable: Nullable =>
      val advice = "read it with valid and unmasked, or open its dataset with OpenOptions.fill"
      invalid(s"it can hold nulls, and has ${nullable.nulls} here; $advice")
    case _ => node
  }

  private def textRows(node: Node): (Text, Vector[Long]) = withoutNulls(node) match {
    case text: Text => (text, Vector(text.rows))
    case Reshaped(text: Text, axes) => (text, axes)
    case lists: Lists =>
      val (text, axes) = textRows(lists.item)
      (text, Vector(lists.rows, Layouts.commonLength(lists, IfUneven)) ++ axes.tail)
    case other => unsupported(s"expected text or bytes, found ${other.kind}")
  }

  private def objectArray[T <: AnyRef: ClassTag](
      axes: Vector[Long]
  )(element: LongFunction[T]): NdArray[T] = {
    if (axes.product > MaxElements)
      invalid(s"${axes.product} objects are too many for one array; slice it")
    val array = new Array[T](axes.product.toInt)
    var i = 0
    while (i < array.length) { array(i) = element(i.toLong); i += 1 }
    NdArrays.wrap(checkedShape(axes), DataBuffers.of[T](array, false, false))
  }

  private def checkedShape(axes: Vector[Long]): Shape = {
    // ndarray computes its strides in an int, and would silently read the wrong elements.
    if (axes.drop(1).filter(_ > 0).map(BigInt(_)).product > Int.MaxValue)
      unsupported(
        s"an NdArray cannot have the shape ${Layouts.shown(axes)}: one row must hold fewer than " +
          "2^31 elements; read it by item, or by its offsets, indices and values"
      )
    Shape.of(axes: _*)
  }
}
