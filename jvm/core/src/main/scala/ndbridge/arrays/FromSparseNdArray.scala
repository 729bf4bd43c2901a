package ndbridge.arrays

import ndbridge.NdbridgeException.invalid
import org.tensorflow.ndarray.SparseNdArray

/** ndarray's coordinate lists, which nothing has checked or sorted, as sparse rows. */
private[arrays] object FromSparseNdArray {
  def apply(array: SparseNdArray[_, _], axes: Vector[Long], dtype: DType): Sparse =
    // A slice has no coordinates, and another default is not zero: both must be read in full.
    if (array.getIndices == null || !FromNdArray.hasZeroDefault(array)) scanned(array, axes, dtype)
    else {
      val coordinates = FromNdArray.dense(array.getIndices)
      val values =
        FromNdArray.dense(array.getValues.asInstanceOf[org.tensorflow.ndarray.NdArray[_]])
      if (values.shape.size != 1 || coordinates.count != values.count * axes.size)
        invalid(s"a sparse array of rank ${axes.size} needs that many coordinates for each value")
      fromCoordinates(coordinates.data, values, axes)
    }

  private def fromCoordinates(coordinates: Bytes, values: Dense, axes: Vector[Long]): Sparse = {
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
    fromPlaces(
      Bytes.tabulate(count.toLong, 8)(i => sorted(i.toInt)),
      values.take(Selection.of(order)),
      axes
    )
  }

  private def scanned(array: SparseNdArray[_, _], axes: Vector[Long], dtype: DType): Sparse = {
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

  /** `places` are rising positions in row-major order. */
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
