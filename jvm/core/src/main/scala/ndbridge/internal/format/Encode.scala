package ndbridge.internal.format

import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable

import com.fasterxml.jackson.databind.node.ObjectNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** A tree of arrays laid out as a file. `bytes` views the arrays, and copies nothing. */
final class Encoded(root: Node) {

  /** The format features that the file needs. Version 1 has none. */
  val features: Set[Feature] = Set.empty
  private val tensors = mutable.ArrayBuffer.empty[(String, Dense)]
  private val names = mutable.Set("__metadata__")
  private val reserved: Set[String] = root match {
    case named: Named => named.fields.collect { case (name, _: Dense) => name }.toSet
    case _ => Set.empty
  }
  private val spec = describe(root, if (root.isInstanceOf[Named]) "" else "array", 1)
  private val aligned = tensors.sortBy(-_._2.dtype.size).toVector
  private val header = buildHeader()

  val crc32: String = Json.seal(header, TensorFile.HeaderPrefix)
  private val headerLength = Bytes.tabulate(1, 8)(_ => header.length.toLong)
  val bytes: Bytes = Bytes.concat(headerLength +: Bytes.wrap(header) +: aligned.map(_._2.data))

  private def buildHeader(): Array[Byte] = {
    val ends = aligned.scanLeft(0L)(_ + _._2.data.size)
    val chunkBytes =
      1L << math.max(16, BigInt(ends.last).bitLength - 18) // keeps huge files' headers small
    val checksums = aligned.map { case (name, tensor) =>
      name -> Tensor.checksums(tensor.data, chunkBytes)
    }
    val head = Json.updated(Features.declare(Features.plain, features), "root" -> spec)
    val description =
      Json.updated(head, "chunk_bytes" -> chunkBytes, "checksums" -> Json.obj(checksums: _*))
    val metadata = Json.obj("ndbridge.crc32" -> "0" * 8, "ndbridge" -> Json.dump(description))
    val entries = aligned.zipWithIndex.map { case ((name, tensor), i) =>
      val typed = Json.obj("dtype" -> tensor.dtype.code, "shape" -> tensor.shape)
      name -> Json.updated(typed, "data_offsets" -> ends.slice(i, i + 2))
    }
    val json = Json.dump(Json.obj(("__metadata__" -> metadata) +: entries: _*)).getBytes(UTF_8)
    val padded = json ++ Array.fill(Math.floorMod(-8 - json.length, 64))(' '.toByte)
    def size = s"${padded.length} bytes, over the limit of ${TensorFile.MaxHeaderBytes}"
    if (padded.length > TensorFile.MaxHeaderBytes)
      invalid(s"the header would take $size; save fewer separate arrays in one file")
    padded
  }

  private def add(wanted: String, values: Dense, plain: Boolean): String = {
    val characters = math.min(1000, wanted.codePointCount(0, wanted.length))
    var name = wanted.take(wanted.offsetByCodePoints(0, characters))
    while (names(name) || (reserved(name) && !plain)) name = s"$name~${names.size}"
    names += name
    val shape = if (values.dtype.size == 16) values.shape :+ 2L else values.shape
    tensors += name -> values.copy(shape = checked(shape))
    name
  }

  private def checked(shape: Vector[Long]): Vector[Long] = {
    def limit = s"the limit of ${Json.MaxRank} axes or 2^56 elements"
    if (Json.fitsLimits(shape)) shape
    else invalid(s"the shape ${Layouts.shown(shape)} is over $limit")
  }

  private def describe(node: Node, path: String, depth: Int): ObjectNode = {
    if (depth > Json.MaxDepth)
      invalid(s"arrays can be nested ${Json.MaxDepth} levels deep, and no deeper")
    def tensor(key: String, values: Dense) = key -> add(s"$path.$key", values, plain = false)
    def flat(key: String, dtype: DType, data: Bytes) = tensor(key, Dense.flat(dtype, data))
    def child(key: String, item: Node) =
      describe(item, if (path.isEmpty && depth == 1) key else s"$path.$key", depth + 1)
    def fields(named: Named) = "fields" -> named.fields.map { case (name, field) =>
      Json.obj("name" -> name).setAll[ObjectNode](child(name, field))
    }
    def offsets(runs: Runs) = flat("offsets", DType.Int64, runs.offsets)
    def spec(kind: String, entries: (String, Any)*) = Json.obj(("kind" -> kind) +: entries: _*)
    node match {
      case Nullable(inner, valid) =>
        Json.updated(describe(inner, path, depth), flat("valid", DType.Bool, valid))
      case dense: Dense =>
        spec("dense", "dtype" -> dense.dtype.name, "values" -> add(path, dense, depth <= 2))
      case sparse: Sparse =>
        val head = spec("sparse", "dtype" -> sparse.values.dtype.name, "width" -> sparse.width)
        val indexed = Json.updated(head, offsets(sparse), tensor("indices", sparse.indices))
        Json.updated(indexed, tensor("values", sparse.values))
      case text: Text => spec(text.kind, offsets(text), flat("data", DType.UInt8, text.data))
      case lists: Lists => spec("list", offsets(lists), "item" -> child("item", lists.item))
      case struct: Struct => spec("struct", "rows" -> struct.rows, fields(struct))
      case dict: Dict => spec("dict", fields(dict))
      case Reshaped(item, shape) =>
        spec("reshaped", "shape" -> checked(shape), "item" -> child("item", item))
      case Sequence(which, parts) =>
        val described = parts.indices.map(number => child(number.toString, parts(number)))
        val numbers = Bytes.tabulate(which.length.toLong, 4)(i => which(i.toInt).toLong)
        spec("sequence", flat("which", DType.Int32, numbers), "parts" -> described)
    }
  }
}
