package ndbridge.internal.interop

import java.nio.charset.StandardCharsets.UTF_8

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Json

/** A sparse matrix as the named arrays of scipy's `save_npz`. */
object ScipyMatrix {
  def isIn(arrays: Named): Boolean = Seq("format", "shape", "data").forall(arrays.names.contains)

  def arrays(matrix: Sparse): Vector[(String, Node)] = {
    val (shape, values) = (Array(matrix.rows, matrix.width.getOrElse(0L)), matrix.values)
    val format = Text(TextKind.Binary, Runs.even(1, 3), Bytes.wrap(Text.utf8("csr")))
    val isHalf = values.dtype.isFloat && values.dtype.size == 2 // which scipy lacks
    Vector(
      "indices" -> matrix.indices,
      "indptr" -> Dense.flat(DType.Int64, matrix.offsets),
      "format" -> Reshaped(format, Vector.empty),
      "shape" -> Dense.flat(DType.Int64, Bytes.tabulate(2, 8)(axis => shape(axis.toInt))),
      "data" -> (if (isHalf) Cast.elements(values, DType.Float32) else values),
      "_is_array" -> Dense(DType.Bool, Vector.empty, Bytes.wrap(Array[Byte](1)))
    )
  }

  def read(arrays: Named): Node = {
    def broken(problem: String) = damaged(s"it is no valid sparse matrix: $problem")
    def numbers(name: String): Dense = arrays.fields
      .collectFirst { case (`name`, dense: Dense) if dense.dtype.isNumeric => dense }
      .getOrElse(broken(s"it has no numbers named $name"))
    def integers(name: String, count: Long): Dense = {
      val found = numbers(name)
      if (found.count != count || found.dtype.isFloat) broken(s"$name must have $count integers")
      Input.checkSize(name, 8.0 * count)
      Dense.flat(DType.Int64, Cast.elements(found, DType.Int64).data)
    }
    val format = arrays("format") match {
      case Reshaped(text: Text, Seq()) => new String(text.row(0), UTF_8)
      case _ => broken("its format is no text")
    }
    val sizes = integers("shape", math.min(numbers("shape").count, Json.MaxRank.toLong))
    val shape = Vector.tabulate(sizes.count.toInt)(axis => sizes.data.long(axis.toLong))
    if (shape.isEmpty || shape.exists(_ < 0) || !Json.fitsLimits(shape.init))
      broken(s"its shape is ${Layouts.shown(shape)}")
    val (rows, width) = (shape.init.product, shape.last)
    Input.checkSize(s"$rows sparse rows", 8.0 * rows)
    val values = Dense.flat(numbers("data").dtype, numbers("data").data)
    val count = values.count

    def compressed(runs: Long, length: Long): Sparse = {
      val offsets = integers("indptr", runs + 1).data
      if (
        runs + 1 < 1 || offsets.long(0) != 0 || offsets.long(runs) != count || !Runs.rise(offsets)
      )
        broken(s"indptr must rise from 0 to the $count values")
      Sparse(offsets, integers("indices", count), values, Some(length))
    }
    def runOfEach(runs: Sparse): Bytes = {
      var run = 0L
      Bytes.tabulate(count, 8) { entry =>
        while (runs.offsets.long(run + 1) <= entry) run += 1
        run
      }
    }
    def sorted(axes: Vector[Long], along: Bytes*): Sparse = {
      if (along.size != axes.size) broken(s"its shape is ${Layouts.shown(shape)}")
      Input.checkSize(s"sorting $count entries", 16.0 * count * (axes.size + 1))
      val (each, rank) = (along.toArray, along.size)
      val coordinates = Bytes.tabulate(count * rank, 8)(i => each((i % rank).toInt).long(i / rank))
      FromSparseNdArray.fromCoordinates(coordinates, values, axes)
    }

    val matrix = format match {
      case "csr" =>
        val found = compressed(rows, width)
        if (found.fault.nonEmpty) sorted(Vector(rows, width), runOfEach(found), found.indices.data)
        else found.copy(indices = Cast.elements(found.indices, DType.ofIndices(width)))
      case "csc" =>
        val columns = compressed(width, rows)
        sorted(shape, columns.indices.data, runOfEach(columns))
      case "coo" if arrays.names.contains("coords") =>
        val all = integers("coords", count * shape.size).data
        sorted(
          shape,
          shape.indices.map(axis => all.slice(8 * count * axis, 8 * count * (axis + 1))): _*
        )
      case "coo" => sorted(shape, integers("row", count).data, integers("col", count).data)
      case _ =>
        unsupported(
          s"the sparse format ${quoted(format.take(20))} is not read; in scipy, save its tocsr()"
        )
    }
    if (shape.size == 2) matrix else Reshaped(matrix, shape)
  }
}
