package ndbridge.internal.format

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._

/** An array in a file, whose description was checked against the header. Offsets and indices are
  * checked as rows are read. `rows` is None if it is no column, and `read` then ignores its range.
  */
final case class Stored(
    rows: Option[Long],
    read: (Long, Long) => Node,
    members: Vector[(String, Stored)] = Vector.empty
) {
  lazy val fields: Map[String, Stored] = members.toMap
  def whole: Node = read(0, rows.getOrElse(0L))
}

object Stored {

  /** Checks a file's description of its arrays, and gives the root one, with no data read yet. */
  def apply(file: TensorFile): Stored = {
    def plain = file.tensors.map { tensor =>
      val (name, dtype) = (tensor.name, tensor.dtype.name)
      Json.obj("name" -> name, "kind" -> "dense", "dtype" -> dtype, "values" -> name)
    }
    def plainRoot: JsonNode = Json.obj("kind" -> "dict", "fields" -> plain)
    val root = file.description.fold(plainRoot)(Json.child(_, "root"))
    new Decoder(file).node(root, 1)
  }
}

private final class Decoder(file: TensorFile) {
  private val tensors = file.tensors.map(tensor => tensor.name -> tensor).toMap

  def node(spec: JsonNode, depth: Int): Stored = {
    Json.checkNesting(depth)
    val kind = Json.text(spec, "kind")
    def fields = Json.namedFields(spec).map { case (name, field) => name -> node(field, depth + 1) }
    def item = node(Json.child(spec, "item"), depth + 1)
    val stored = kind match {
      case "dense" => decodeDense(spec)
      case "sparse" => decodeSparse(spec)
      case "text" => decodeCodedText(spec, decodeText(spec, TextKind.Utf8))
      case "bytes" => decodeCodedText(spec, decodeText(spec, TextKind.Binary))
      case "list" =>
        val items = item
        decodeRuns(spec, items.rows)((offsets, first, last) =>
          Lists(offsets, items.read(first, last))
        )
      case "struct" => decodeStruct(Json.count(spec, "rows"), fields)
      case "dict" =>
        val all = fields
        Stored(None, (_, _) => Dict(all.map { case (name, field) => name -> field.whole }), all)
      case "sequence" => decodeSequence(spec, Json.list(spec, "parts").map(node(_, depth + 1)))
      case "reshaped" => decodeReshaped(Json.shape(spec), Json.child(spec, "item"), item)
      case _ => damaged(s"${quoted(kind.take(60))} is no kind of array")
    }
    if (!spec.has("valid")) stored
    else {
      val valid = flatTensor(spec, "valid", DType.Bool)
      if (!stored.rows.contains(valid.size) || kind == "sequence")
        damaged(s"${valid.label} must have one flag for each row")
      Stored(stored.rows, (from, to) => Nullable(stored.read(from, to), valid.rows(from, to)))
    }
  }

  /** Makes text whose rows are codes into the `entries`. With no codes, it gives the entries. */
  private def decodeCodedText(spec: JsonNode, entries: Stored): Stored =
    if (!file.isCompressed || !spec.has("codes")) entries
    else {
      val (codes, most) = (flatTensor(spec, "codes", DType.Int32), entries.rows.getOrElse(0L))
      def tooLarge = damaged(s"the entries of ${quoted(codes.name)} are over their limit")
      val textBytes = flatTensor(spec, "data", DType.UInt8).size
      if (most > Repeats.MaxRows || textBytes > most * Repeats.MaxRowBytes) tooLarge
      val (key, space) = (new Object, file.space)
      val (content, heapBytes) = (TextKind.find(Json.text(spec, "kind")).get, textBytes + 48 * most)
      def phrases = Recent(key, heapBytes) {
        val text = entries.whole.asInstanceOf[Text]
        Array.tabulate(most.toInt) { row =>
          if (text.length(row.toLong) > Repeats.MaxRowBytes) tooLarge else text.phrase(row.toLong)
        }
      }
      def read(start: Long, stop: Long) = {
        val own = codes.rows(start, stop)
        Bytes.slabs(own, 4) { (slab, count) =>
          var i = 0
          while (i < count && slab(i) >= 0 && slab(i) < most) i += 1
          if (i < count) damaged(s"a code lies outside the $most entries")
        }
        val text = new SharedText(content, phrases, Some(own), space)
        // A few rows must not keep many entries alive.
        if (stop - start >= most && space.reserve(2 * heapBytes)) text
        else Text(content, text.offsets, text.data)
      }
      Stored(codes.shape.headOption, read)
    }

  private def tensor(spec: JsonNode, key: String, dtypes: DType*): Tensor = {
    val name = Json.text(spec, key)
    val found = tensors.get(name).filter(tensor => dtypes.contains(tensor.dtype))
    def wanted = s"${quoted(name.take(60))} of type ${dtypes.mkString(" or ")}"
    found.getOrElse(damaged(s"there is no tensor $wanted"))
  }

  private def flatTensor(spec: JsonNode, key: String, dtypes: DType*): Tensor = {
    val found = tensor(spec, key, dtypes: _*)
    if (found.shape.size != 1)
      damaged(s"${found.label} must have one axis, found ${Layouts.shown(found.shape)}")
    found
  }

  private def decodeRuns(
      spec: JsonNode,
      items: Option[Long]
  )(build: (Bytes, Long, Long) => Node) = {
    val bounds = flatTensor(spec, "offsets", DType.Int64)
    val rows = bounds.shape.head - 1
    val total = items
      .filter(_ => rows >= 0)
      .getOrElse(damaged(s"${bounds.label} is empty, or its items are no column"))
    def read(start: Long, stop: Long) = {
      val offsets = bounds.rows(start, stop + 1)
      val (first, last) = (offsets.long(0), offsets.long(stop - start))
      val endsFit = (start > 0 || first == 0) && (stop < rows || last == total)
      if (!endsFit || first < 0 || last > total || !Runs.rise(offsets))
        damaged(s"the offsets in ${quoted(bounds.name)} must rise from 0 to $total")
      build(Runs.rebased(offsets), first, last)
    }
    Stored(Some(rows), read)
  }

  private def decodeText(spec: JsonNode, kind: TextKind): Stored = {
    val data = flatTensor(spec, "data", DType.UInt8)
    decodeRuns(spec, Some(data.size))((offsets, from, to) =>
      Text(kind, offsets, data.rows(from, to))
    )
  }

  private def decodeDense(spec: JsonNode): Stored = {
    val dtype = Json.dtype(spec)
    val values = tensor(spec, "values", if (dtype.isNumeric) dtype else DType.Int64)
    if (dtype.size == 16 && !values.shape.lastOption.contains(2L))
      damaged(s"${values.label} must end in an axis of 2 to hold $dtype")
    val shape = if (dtype.size == 16) values.shape.init else values.shape
    def read(start: Long, stop: Long) =
      if (shape.isEmpty) Dense(dtype, shape, values.whole)
      else Dense(dtype, shape.updated(0, stop - start), values.rows(start, stop))
    Stored(shape.headOption, read)
  }

  private def decodeSparse(spec: JsonNode): Stored = {
    val (dtype, width) = (Json.dtype(spec, numericOnly = true), Json.width(spec))
    val (indices, values) =
      (flatTensor(spec, "indices", DType.Int32, DType.Int64), flatTensor(spec, "values", dtype))
    if (indices.shape != values.shape)
      damaged(s"${indices.label} and ${values.label} differ in length")
    val checked = new Ranges(file.source.isResident)
    decodeRuns(spec, values.shape.headOption) { (offsets, first, last) =>
      val columns = Dense.flat(indices.dtype, indices.rows(first, last))
      val node = Sparse(offsets, columns, Dense.flat(dtype, values.rows(first, last)), width)
      checked.checkOnce(first, last)(node.fault.foreach(damaged))
      node
    }
  }

  private def decodeStruct(rows: Long, fields: Vector[(String, Stored)]): Stored = {
    if (!fields.forall(_._2.rows.contains(rows)))
      damaged(s"every field of a struct must have its $rows rows")
    def read(start: Long, stop: Long) =
      Struct(fields.map { case (name, field) => name -> field.read(start, stop) }, stop - start)
    Stored(Some(rows), read, fields)
  }

  private def decodeSequence(spec: JsonNode, parts: Vector[Stored]): Stored = {
    val numbers = flatTensor(spec, "which", DType.Int32)
    def read() = {
      val (data, left) = (numbers.whole, parts.map(_.rows.getOrElse(1L)).toArray)
      val which = new Array[Int](Math.toIntExact(numbers.shape.head))
      def misused = damaged(s"${numbers.label} must use every row of every part once")
      Bytes.times(which.length.toLong) { i =>
        val part = DType.Int32.long(data, i).toInt
        if (part < 0 || part >= left.length) misused
        which(i.toInt) = part
        left(part) -= 1
      }
      if (left.exists(_ != 0)) misused
      Sequence(which, parts.map(_.whole))
    }
    Stored(numbers.shape.headOption, (_, _) => read())
  }

  private def decodeReshaped(shape: Vector[Long], spec: JsonNode, item: Stored): Stored = {
    val kind = Json.text(spec, "kind")
    val fits =
      if (kind != "sparse") Set("text", "bytes")(kind) && item.rows.contains(shape.product)
      else
        Json.width(spec).exists(shape.lastOption.contains) && item.rows.contains(shape.init.product)
    if (!fits || spec.has("valid"))
      damaged(s"the $kind array does not fill the shape ${Layouts.shown(shape)}")
    Stored(None, (_, _) => Reshaped(item.whole.asInstanceOf[Runs], shape))
  }
}
