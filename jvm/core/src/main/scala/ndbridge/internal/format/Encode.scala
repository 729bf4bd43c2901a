package ndbridge.internal.format

import java.nio.charset.StandardCharsets.UTF_8

import scala.collection.mutable

import ndbridge.shaded.jackson.databind.node.ObjectNode
import ndbridge.Compression
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** A tree of arrays laid out as a file. Unless it is compressed, `bytes` views the arrays. */
final class Encoded(
    root: Node,
    compression: Compression = Compression.NONE,
    fields: SparkMetadata = SparkMetadata.Unknown
) {
  private val isCompressed = compression == Compression.ZSTD
  private val encodings = Json.obj()
  private var savedOnText = 0L
  private val tensors = mutable.ArrayBuffer.empty[(String, Dense)]
  private val names = mutable.Set("__metadata__")
  private val reserved: Set[String] = root match {
    case named: Named => named.fields.collect { case (name, _: Dense) => name }.toSet
    case _ => Set.empty
  }
  private val spec = describe(root, if (root.isInstanceOf[Named]) "" else "array", 1)
  fields.own.foreach(spec.replace("spark", _))
  for (
    member <- Json.items(spec.path("fields"));
    field <- fields.columns.get(member.get("name").asText)
  )
    member.asInstanceOf[ObjectNode].replace("spark", field)

  /** The bytes of its tensors, had they been stored as they are. */
  val rawSize: Long = tensors.map(_._2.data.size).sum + savedOnText
  private val aligned =
    tensors.toVector.flatMap(t => compressed(t._1, t._2, mayList = true)).sortBy(-_._2.dtype.size)
  private val header = buildHeader()

  val crc32: String = Json.seal(header, TensorFile.HeaderPrefix)
  private val headerLength = Bytes.tabulate(1, 8)(_ => header.length.toLong)
  val bytes: Bytes = Bytes.concat(headerLength +: Bytes.wrap(header) +: aligned.map(_._2.data))

  private def buildHeader(): Array[Byte] = {
    val ends = aligned.scanLeft(0L)(_ + _._2.data.size)
    val least = if (isCompressed) 14 else 16
    val chunkBytes =
      1L << math.max(least, BigInt(ends.last).bitLength - 18) // keeps huge headers small
    val checksums = aligned.map { case (name, tensor) =>
      name -> Tensor.checksums(tensor.data, chunkBytes)
    }
    val declared = Features.declare(Features.plain, Set(Features.Zstd).filter(_ => isCompressed))
    val head = Json.updated(declared, "root" -> spec)
    if (isCompressed) head.set[ObjectNode]("encoded", encodings)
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

  /** What is stored in a tensor's place: itself, or its chunks and any dictionary. */
  private def compressed(name: String, tensor: Dense, mayList: Boolean): Seq[(String, Dense)] = {
    // A block of a default shuffle has at most 2^13 rows and 4 MiB.
    def blocks = if (root.isColumn && mayList) math.max(root.rows >> 13, rawSize >> 22) else 0
    val made = if (isCompressed) new Compress(tensor, blocks, mayList).result else None
    made.fold(Seq(name -> tensor)) { case all @ Compressed(encoding, step, chunks) =>
      val typed = Json.obj("encoding" -> encoding.name, "dtype" -> tensor.dtype.code)
      val sizes = Seq("chunk_elements" -> step, "chunk_sizes" -> chunks.map(_.length))
      val described = Json.updated(typed, ("shape" -> tensor.shape) +: sizes: _*)
      encodings.set[ObjectNode](name, described)
      (name -> Dense.flat(DType.UInt8, all.bytes)) +: (encoding match {
        case dictionary: Dictionary =>
          val dtype = if (tensor.dtype.isNumeric) tensor.dtype else DType.Int64
          val entries = newName(s"$name.dictionary", plain = false)
          described.put("dictionary", entries)
          compressed(entries, Dense.flat(dtype, dictionary.toBytes(dtype.size)), mayList = false)
        case Bits | Float32 | Delta => Nil
      })
    }
  }

  private def newName(wanted: String, plain: Boolean): String = {
    val characters = math.min(1000, wanted.codePointCount(0, wanted.length))
    var name = wanted.take(wanted.offsetByCodePoints(0, characters))
    while (names(name) || (reserved(name) && !plain)) name = s"$name~${names.size}"
    names += name
    name
  }

  private def addTensor(wanted: String, values: Dense, plain: Boolean): String = {
    val name = newName(wanted, plain)
    val shape = if (values.dtype.size == 16) values.shape :+ 2L else values.shape
    tensors += name -> values.copy(shape = checkedShape(shape))
    name
  }

  private def checkedShape(shape: Vector[Long]): Vector[Long] = {
    def limit = s"the limit of ${Json.MaxRank} axes or 2^56 elements"
    if (Json.fitsLimits(shape)) shape
    else invalid(s"the shape ${Layouts.shown(shape)} is over $limit")
  }

  private def describe(node: Node, path: String, depth: Int): ObjectNode = {
    if (depth > Json.MaxDepth)
      invalid(s"arrays can be nested ${Json.MaxDepth} levels deep, and no deeper")
    def tensor(key: String, values: Dense) = key -> addTensor(s"$path.$key", values, plain = false)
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
        spec("dense", "dtype" -> dense.dtype.name, "values" -> addTensor(path, dense, depth <= 2))
      case sparse: Sparse =>
        val head = spec("sparse", "dtype" -> sparse.values.dtype.name, "width" -> sparse.width)
        val indexed = Json.updated(head, offsets(sparse), tensor("indices", sparse.indices))
        Json.updated(indexed, tensor("values", sparse.values))
      case text: Text =>
        def of(rows: Text) = spec(text.kind, offsets(rows), flat("data", DType.UInt8, rows.data))
        (if (isCompressed) Repeats.asCodes(text) else None).fold(of(text)) {
          case (entries, codes) =>
            savedOnText += text.size(0, text.rows) - entries.size(0, entries.rows) - codes.size
            Json.updated(
              of(entries),
              flat("codes", DType.Int32, codes),
              "text_bytes" -> text.data.size
            )
        }
      case lists: Lists => spec("list", offsets(lists), "item" -> child("item", lists.item))
      case struct: Struct => spec("struct", "rows" -> struct.rows, fields(struct))
      case dict: Dict => spec("dict", fields(dict))
      case Reshaped(item, shape) =>
        spec("reshaped", "shape" -> checkedShape(shape), "item" -> child("item", item))
      case Sequence(which, parts) =>
        val described = parts.indices.map(number => child(number.toString, parts(number)))
        val numbers = Bytes.tabulate(which.length.toLong, 4)(i => which(i.toInt).toLong)
        spec("sequence", flat("which", DType.Int32, numbers), "parts" -> described)
    }
  }
}
