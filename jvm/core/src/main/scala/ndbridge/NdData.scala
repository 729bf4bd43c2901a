package ndbridge

import java.math.BigDecimal

import scala.annotation.nowarn

import ndbridge.internal.Errors._
import ndbridge.internal.{Carrier, JavaLists}
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Source, Stored, TensorFile}
import org.tensorflow.ndarray._
import org.tensorflow.ndarray.impl.sparse._

/** Anything that ndbridge stores: an array, a column, or named or listed ones. It is immutable.
  * Unlike an NdArray it knows its exact element type, and both Java's serialization and Kryo take
  * it.
  * {{{
  * val table = NdFile.load("table.safetensors")
  * val view = table.floats("x")        // a FloatNdArray
  * val flat = table.toFloatArray("x")  // an Array[Float], row after row
  * val ids = table("ids").padded().longs()
  * }}}
  * The dense accessors, such as `floats`, return read-only views of dense data and of equally long
  * lists, and make sparse data dense. The flat ones, such as `toFloatArray`, take the same data and
  * always copy it, in row-major order. Unsigned integers come as the signed type of their size, so
  * a uint8 of 255 is the byte -1 unless you `cast` it first. Times come as longs.
  *
  * No accessor converts. Each throws an [[NdbridgeException]] for another element type (see
  * `cast`), for lists of unequal length (see `padded`), and for a column that can hold nulls (see
  * `valid` and `unmasked`). Making sparse data dense may take 4 GiB, or what the environment
  * variable `NDBRIDGE_MAX_DENSE_BYTES` allows. A flat array holds some two billion elements
  * at most.
  */
class NdData private[ndbridge] (
    @transient private val ownNode: Node,
    subject: String,
    @transient private val ownMetadata: SparkMetadata
) extends Serializable {
  @nowarn("cat=unused") private def this() = this(null, "", null) // for Kryo; see `Carrier`

  private val carrier = new Carrier(this)
  private[ndbridge] def whole: NdData = carrier.whole
  private[ndbridge] def node: Node = whole.ownNode
  private[ndbridge] def metadata: SparkMetadata = whole.ownMetadata

  /** "dense", "sparse", "text", "bytes", "list", "struct", "dict" or "sequence". */
  def kind: String = Nulls.inner(node) match {
    case _: Dense => "dense"
    case Reshaped(item, _) => item.kind
    case other @ (_: Runs | _: Named | _: Nullable | _: Sequence) => other.kind
  }

  /** The type of the elements, however deep in lists: "float32", "uint8", "text" and so on.
    *
    * @throws NdbridgeException for a struct, a dict or a sequence
    */
  def dtype: String = named {
    def of(node: Node): String = Nulls.inner(node) match {
      case dense: Dense => dense.dtype.name
      case sparse: Sparse => sparse.values.dtype.name
      case text: Text => text.kind
      case Lists(_, item) => of(item)
      case Reshaped(item, _) => of(item)
      case _: Named | _: Nullable | _: Sequence =>
        unsupported(s"a ${node.kind} has no one element type")
    }
    of(node)
  }

  /** The size of each axis, with rows first. A list's axis is `Shape.UNKNOWN_SIZE`.
    *
    * @throws NdbridgeException for a dict that is not of equally long columns
    */
  def shape: Shape = named {
    def of(node: Node): Vector[Long] = Nulls.inner(node) match {
      case dense: Dense => dense.shape
      case sparse: Sparse => Vector(sparse.rows, sparse.width.getOrElse(0L))
      case Reshaped(_, shape) => shape
      case Lists(_, item) => Vector(node.rows, Shape.UNKNOWN_SIZE) ++ of(item).tail
      case _: Text | _: Named | _: Nullable | _: Sequence => Vector(node.rows)
    }
    Shape.of(of(asRows(node)): _*)
  }

  /** The number of rows, or of a sequence's items.
    *
    * @throws NdbridgeException for what has no rows, such as a single value or unequal columns
    */
  def rows: Long = named(asRows(node).rows)

  /** The names in a struct or a dict, in order.
    *
    * @throws NdbridgeException for any other kind
    */
  def names: java.util.List[String] = JavaLists.of(named(fields.names))

  /** A view of one member of a struct or a dict.
    *
    * @param name one of `names`
    * @throws SchemaException if there is no such name
    */
  def get(name: String): NdData =
    new NdData(named(fields(name)), s"${subject}column ${quoted(name)}: ", metadata(name))

  /** The same as `get`. */
  def apply(name: String): NdData = get(name)

  /** A view of one row of a column, with one axis less, or of one item of a sequence.
    *
    * @param row counts from 0, and -1 is the last
    * @throws NdbridgeException if the row is out of range, or null
    */
  def item(row: Long): NdData = mapNode { whole =>
    val node = asRows(whole)
    if (row < -node.rows || row >= node.rows)
      throw new NoRowException(s"row $row is outside the ${node.rows} rows")
    Trees.item(node, Math.floorMod(row, node.rows))
  }

  /** A view of consecutive rows.
    *
    * @param start the first row
    * @param stop the row after the last
    * @throws NdbridgeException if they are out of range
    */
  def slice(start: Long, stop: Long): NdData = mapKeepingMetadata { node =>
    val column = Trees.column(node)
    if (start < 0 || stop < start || stop > column.rows)
      throw new NoRowException(s"rows $start until $stop are outside the ${column.rows} rows")
    column.slice(start, stop)
  }

  /** A copy with other elements, which keeps feature names. Floats round to nearest even.
    * {{{
    * val pixels = IdxFile.load("images.idx").cast("float32").floats() // 0 to 255
    * }}}
    *
    * @param dtype the name of an [[ElementType]]
    * @throws NdbridgeException if a value would overflow or lose its fraction
    */
  def cast(dtype: String): NdData =
    new NdData(named(Cast.named(node, dtype)), subject, metadata.afterCast(dtype))

  /** The same as `cast(dtype.name)`. */
  def cast(dtype: ElementType): NdData = cast(dtype.name)

  /** Which rows are not null. */
  def valid(): BooleanNdArray =
    mapNode(node => Dense.flat(DType.Bool, Nulls.valid(asRows(node)))).booleans()

  /** The same column with no nulls marked. What a null row then holds means nothing. */
  def unmasked(): NdData = mapKeepingMetadata(Nulls.inner)

  /** Where each row of a list or a vector column starts in `values`, and where the last ends. */
  def offsets(): LongNdArray =
    mapNode(node => Dense.flat(DType.Int64, listsOrVectors(node).offsets)).longs()

  /** A copy of the column index of each of a vector column's `values`. */
  def indices(): LongNdArray =
    mapNode(node => Cast(ToNdArray.sparseRows(node)._1.indices, DType.Int64)).longs()

  /** A view of the items of a list column, or of the stored entries of a vector column. */
  def values(): NdData = mapNode(listsOrVectors(_) match {
    case lists: Lists => lists.item
    case sparse => Layouts.asSparse(sparse).values
  })

  /** The length of each row of a list column, or the stored entries of each vector. */
  def lengths(): LongNdArray = mapNode { node =>
    val rows = listsOrVectors(node)
    Dense.flat(DType.Int64, Bytes.tabulate(rows.rows, 8)(rows.length))
  }.longs()

  /** A copy of a list column, with every row as long as the longest. The filler is 0, or empty
    * text, and goes at the end. Inner lists are padded too.
    * {{{
    * val ids = batch("ids").padded().longs()
    * val mask = batch("ids").paddedMask()
    * }}}
    *
    * @throws NdbridgeException if this is no list column, or has nulls
    */
  def padded(): NdData = mapNode(Padding(_, None, Padding.filler(0L)))

  /** As `padded()`, to a given length.
    *
    * @param length the length of every row
    * @param value the filler, which is cast to the element type. Text is padded with empty text.
    * @throws NdbridgeException if a row is longer, or the filler does not fit the type
    */
  def padded(length: Long, value: Double): NdData =
    mapNode(Padding(_, Some(length), Padding.filler(value)))

  /** As `padded(length, value)`, with a filler that is exact for any int64. */
  def padded(length: Long, value: Long): NdData =
    mapNode(Padding(_, Some(length), Padding.filler(value)))

  /** As `padded(length, value)`, but a longer row is cut.
    *
    * @param truncate the side that loses items. The filler always goes at the end.
    */
  def padded(length: Long, value: Double, truncate: Truncate): NdData =
    mapNode(Padding.truncated(_, length, truncate)).padded(length, value)

  /** As `padded(length, value, truncate)`, with a filler that is exact for any int64. */
  def padded(length: Long, value: Long, truncate: Truncate): NdData =
    mapNode(Padding.truncated(_, length, truncate)).padded(length, value)

  /** True where the rows that `padded` gives for this length hold an item, and false for filler. */
  def paddedMask(length: Long): BooleanNdArray = mapNode(Padding.mask(_, Some(length))).booleans()

  /** True where the rows that `padded()` gives hold an item, and false for filler. */
  def paddedMask(): BooleanNdArray = mapNode(Padding.mask(_, None)).booleans()

  /** A view of float64. */
  def doubles(): DoubleNdArray = named(ToNdArray.dense(node, Primitive.doubles))

  /** A view of float32, or of float16 or bfloat16, which widen exactly. */
  def floats(): FloatNdArray = named(ToNdArray.dense(node, Primitive.floats))

  /** A view of int64, uint64 or times. */
  def longs(): LongNdArray = named(ToNdArray.dense(node, Primitive.longs))

  /** A view of int32 or uint32. */
  def ints(): IntNdArray = named(ToNdArray.dense(node, Primitive.ints))

  /** A view of int16 or uint16, or of the raw bits of float16 or bfloat16. */
  def shorts(): ShortNdArray = named(ToNdArray.dense(node, Primitive.shorts))

  /** A view of int8, or of uint8, whose 255 is then -1. */
  def bytes(): ByteNdArray = named(ToNdArray.dense(node, Primitive.bytes))

  /** A view of bool. */
  def booleans(): BooleanNdArray = named(ToNdArray.dense(node, Primitive.booleans))

  /** A flat, row-major copy of float64. */
  def toDoubleArray(): Array[Double] = named(ToPlain.doubles(node))

  /** A flat, row-major copy of float32, or of float16 or bfloat16, which widen exactly. */
  def toFloatArray(): Array[Float] = named(ToPlain.floats(node))

  /** A flat, row-major copy of int64, uint64 or times. */
  def toLongArray(): Array[Long] = named(ToPlain.longs(node))

  /** A flat, row-major copy of int32 or uint32. */
  def toIntArray(): Array[Int] = named(ToPlain.ints(node))

  /** A flat, row-major copy of int16 or uint16, or of the raw bits of float16 or bfloat16. */
  def toShortArray(): Array[Short] = named(ToPlain.shorts(node))

  /** A flat, row-major copy of int8, or of uint8, whose 255 is then -1. */
  def toByteArray(): Array[Byte] = named(ToPlain.bytes(node))

  /** A flat, row-major copy of bool. */
  def toBooleanArray(): Array[Boolean] = named(ToPlain.booleans(node))

  /** A copy of text, or of bytes that are UTF-8. */
  def strings(): NdArray[String] = named(ToNdArray.strings(node))

  /** A copy of bytes, or of text as UTF-8. */
  def binaries(): NdArray[Array[Byte]] = named(ToNdArray.binaries(node))

  /** A copy of decimals. */
  def decimals(): NdArray[BigDecimal] = named(ToNdArray.decimals(node))

  /** Vectors or lists of float64 as a sparse array, which views the values and builds the
    * coordinates. A dense row gives an entry for every element, and a list one for each item.
    */
  def sparseDoubles(): DoubleSparseNdArray = asSparse(Primitive.doubles)

  /** As `sparseDoubles`, for the types that `floats` reads. */
  def sparseFloats(): FloatSparseNdArray = asSparse(Primitive.floats)

  /** As `sparseDoubles`, for the types that `longs` reads. */
  def sparseLongs(): LongSparseNdArray = asSparse(Primitive.longs)

  /** As `sparseDoubles`, for the types that `ints` reads. */
  def sparseInts(): IntSparseNdArray = asSparse(Primitive.ints)

  /** As `sparseDoubles`, for the types that `shorts` reads. */
  def sparseShorts(): ShortSparseNdArray = asSparse(Primitive.shorts)

  /** As `sparseDoubles`, for the types that `bytes` reads. */
  def sparseBytes(): ByteSparseNdArray = asSparse(Primitive.bytes)

  /** As `sparseDoubles`, for the types that `booleans` reads. */
  def sparseBooleans(): BooleanSparseNdArray = asSparse(Primitive.booleans)

  /** The same as `get(name).doubles()`. */
  def doubles(name: String): DoubleNdArray = get(name).doubles()

  /** The same as `get(name).floats()`. */
  def floats(name: String): FloatNdArray = get(name).floats()

  /** The same as `get(name).longs()`. */
  def longs(name: String): LongNdArray = get(name).longs()

  /** The same as `get(name).ints()`. */
  def ints(name: String): IntNdArray = get(name).ints()

  /** The same as `get(name).shorts()`. */
  def shorts(name: String): ShortNdArray = get(name).shorts()

  /** The same as `get(name).bytes()`. */
  def bytes(name: String): ByteNdArray = get(name).bytes()

  /** The same as `get(name).booleans()`. */
  def booleans(name: String): BooleanNdArray = get(name).booleans()

  /** The same as `get(name).strings()`. */
  def strings(name: String): NdArray[String] = get(name).strings()

  /** The same as `get(name).binaries()`. */
  def binaries(name: String): NdArray[Array[Byte]] = get(name).binaries()

  /** The same as `get(name).decimals()`. */
  def decimals(name: String): NdArray[BigDecimal] = get(name).decimals()

  /** The same as `get(name).sparseDoubles()`. */
  def sparseDoubles(name: String): DoubleSparseNdArray = get(name).sparseDoubles()

  /** The same as `get(name).sparseFloats()`. */
  def sparseFloats(name: String): FloatSparseNdArray = get(name).sparseFloats()

  /** The same as `get(name).sparseLongs()`. */
  def sparseLongs(name: String): LongSparseNdArray = get(name).sparseLongs()

  /** The same as `get(name).sparseInts()`. */
  def sparseInts(name: String): IntSparseNdArray = get(name).sparseInts()

  /** The same as `get(name).sparseShorts()`. */
  def sparseShorts(name: String): ShortSparseNdArray = get(name).sparseShorts()

  /** The same as `get(name).sparseBytes()`. */
  def sparseBytes(name: String): ByteSparseNdArray = get(name).sparseBytes()

  /** The same as `get(name).sparseBooleans()`. */
  def sparseBooleans(name: String): BooleanSparseNdArray = get(name).sparseBooleans()

  /** The same as `get(name).toDoubleArray()`. */
  def toDoubleArray(name: String): Array[Double] = get(name).toDoubleArray()

  /** The same as `get(name).toFloatArray()`. */
  def toFloatArray(name: String): Array[Float] = get(name).toFloatArray()

  /** The same as `get(name).toLongArray()`. */
  def toLongArray(name: String): Array[Long] = get(name).toLongArray()

  /** The same as `get(name).toIntArray()`. */
  def toIntArray(name: String): Array[Int] = get(name).toIntArray()

  /** The same as `get(name).toShortArray()`. */
  def toShortArray(name: String): Array[Short] = get(name).toShortArray()

  /** The same as `get(name).toByteArray()`. */
  def toByteArray(name: String): Array[Byte] = get(name).toByteArray()

  /** The same as `get(name).toBooleanArray()`. */
  def toBooleanArray(name: String): Array[Boolean] = get(name).toBooleanArray()

  /** The kind, with the names or the shape. */
  override def toString: String = Nulls.inner(node) match {
    case named: Named => s"NdData($kind of ${listed(named.names)})"
    case _ => s"NdData($kind, shape $shape)"
  }

  /** Runs `body`, and puts this data's file and column in front of any error's message. */
  private[ndbridge] def named[A](body: => A): A =
    if (subject.isEmpty) body else about(subject.stripSuffix(": "))(body)

  private def mapNode(change: Node => Node): NdData =
    new NdData(named(change(node)), subject, SparkMetadata.Unknown)
  private def mapKeepingMetadata(change: Node => Node): NdData =
    new NdData(named(change(node)), subject, metadata)

  private def asRows(node: Node) = if (node.isInstanceOf[Dict]) Trees.table(node) else node

  private def asSparse[T, A <: NdArray[T], S](as: Primitive[T, A]): S =
    named(ToNdArray.sparse[T, A, S](node, as))

  private def listsOrVectors(node: Node): Runs = ToNdArray.withoutNulls(node) match {
    case lists: Lists => lists
    case other @ (_: Text | _: Named | Dense(_, Seq(_), _)) =>
      unsupported(s"expected a column of lists or vectors, found ${other.kind}")
    case other => ToNdArray.sparseRows(other)._1
  }

  private def fields: Named = ToNdArray.withoutNulls(node) match {
    case named: Named => named
    case other => unsupported(s"expected named arrays, found one ${other.kind}; leave the name out")
  }

  // The serial form is our file format, so it opens in every later release.
  protected final def writeReplace(): AnyRef = serialForm

  private[ndbridge] def serialForm: AnyRef =
    new SerializedData(new Encoded(node).bytes.buffers.map(b => Bytes(Seq(b)).toArray).toArray)
}

// Bytes that the first release serialized name this class, so it cannot move.
@SerialVersionUID(1L)
private final class SerializedData(pieces: Array[Array[Byte]]) extends Serializable {
  protected def readResolve(): AnyRef =
    NdData.read(Source(Bytes.concat(pieces.toVector.map(Bytes.wrap))), "")
}

/** Makes an `NdData` of arrays and plain values.
  * {{{
  * val table = NdData.of(Map("x" -> Array(Array(0.5f, 1f)), "label" -> Array(1L)))
  * val pixels = NdData.of(Array[Byte](0, -1), "uint8") // 0 and 255
  * val ids = NdData.ragged(NdArrays.vectorOf(0L, 2L, 3L), Array(7, 8, 9)) // [7, 8] and [9]
  * }}}
  */
object NdData {

  /** Copies a value, and infers its element type.
    *
    * @param value an NdArray, a Tensor or an array of any rank; a string, a boolean or a number; an
    *   `NdData`; a Scala or Java map from names to values; or a Scala `Seq` or Java `List` of
    *   values
    * @throws NdbridgeException for anything else, since no object is serialized
    */
  def of(value: Any): NdData = new NdData(toNode(value), "", metadataOf(value))

  /** As `of(array, dtype)`, for any value. "bytes" makes each innermost array of bytes one value.
    */
  def of(value: Any, dtype: String): NdData = value match {
    case array: NdArray[_] => wrap(FromNdArray(array, Some(dtype)))
    case _ => wrap(FromPlain.retyped(toNode(value), dtype))
  }

  /** The same as `of(value, dtype.name)`. */
  def of(value: Any, dtype: ElementType): NdData = of(value, dtype.name)

  /** A list column, whose row i is `values` from `offsets(i)` until `offsets(i + 1)`.
    *
    * @param offsets one more than there are rows
    * @param values the items of all rows, as anything that `of` takes
    * @throws NdbridgeException unless the offsets rise from 0 to the number of values
    */
  def ragged(offsets: LongNdArray, values: AnyRef): NdData = {
    val bounds = FromNdArray.dense(offsets)
    val item =
      Trees.column(toNode(values), if (bounds.count == 0) 0 else bounds.data.long(bounds.count - 1))
    wrap(Lists(checkedOffsets(bounds, item.rows), item))
  }

  /** Sparse rows from their CSR parts.
    *
    * @param offsets where each row starts in `values`, and where the last ends
    * @param indices the column of each value, rising within each row
    * @param values numbers of one axis, as anything that `of` takes
    * @param width the number of columns
    * @throws NdbridgeException if the parts do not fit together
    */
  def sparse(offsets: LongNdArray, indices: LongNdArray, values: AnyRef, width: Long): NdData = {
    val columns = FromNdArray.dense(indices)
    val entries = toNode(values) match {
      case dense @ Dense(dtype, Seq(_), _) if dtype.isNumeric && dense.shape == columns.shape =>
        dense
      case _ => invalid("indices and values must be numbers of one axis, and equally many")
    }
    val bounds = checkedOffsets(FromNdArray.dense(offsets), entries.count)
    val node = Sparse(bounds, columns, entries, Some(width))
    if (width < 0) invalid(s"the width cannot be negative, found $width")
    node.fault.foreach(invalid)
    wrap(node.copy(indices = Cast.elements(columns, DType.ofIndices(width))))
  }

  /** A column with nulls.
    *
    * @param values a column, as anything that `of` takes
    * @param valid false for each row that is null
    * @throws NdbridgeException unless there is one flag for each row
    */
  def masked(values: AnyRef, valid: BooleanNdArray): NdData = {
    val flags = FromNdArray.dense(valid)
    val column = Trees.column(toNode(values), flags.count)
    def wanted = s"one flag for each of a column's ${column.rows} rows"
    if (flags.shape != Vector(column.rows) || column.isInstanceOf[Sequence])
      invalid(s"valid must have $wanted, found ${valid.shape}")
    wrap(Nulls.masked(column, flags.data))
  }

  private[ndbridge] def wrap(node: Node): NdData = new NdData(node, "", SparkMetadata.Unknown)

  private[ndbridge] def isMasked(data: NdData): Boolean = data.node ne data.unmasked().node

  private[ndbridge] def metadataOf(value: Any): SparkMetadata = value match {
    case data: NdData => data.metadata
    case _ =>
      val columns = mapEntries(value).toVector.flatten.collect {
        case (name: String, data: NdData) =>
          name -> data.metadata
      }
      new SparkMetadata(None, columns.flatMap { case (name, of) => of.own.map(name -> _) }.toMap)
  }

  private[ndbridge] def read(source: Source, subject: String, verify: Boolean = true): NdData = {
    def data(prefix: String) = {
      val file = new TensorFile(source, verify)
      new NdData(Stored(file).whole, prefix, file.sparkFields)
    }
    if (subject.isEmpty) data("") else about(subject)(data(s"$subject: "))
  }

  private[ndbridge] def toNode(value: Any): Node = value match {
    case data: NdData => data.node
    case array: NdArray[_] => FromNdArray(array, None)
    case array: Array[_] => FromPlain.array(array).getOrElse(toNode(array.toVector))
    case items: java.util.List[_] => toNode(items.toArray.toVector)
    case items: scala.collection.Seq[_] =>
      val plain = if (items.isEmpty) None else FromPlain.list(items.toVector)
      plain.getOrElse(Trees.sequence(items.toVector.map(toNode)))
    case _ =>
      def found = if (value == null) "null" else value.getClass.getName
      mapEntries(value).map(dictOfEntries).orElse(FromPlain.single(value)).getOrElse {
        if (found.matches("org.apache.spark.sql.*Dataset"))
          unsupported(
            "found a Spark DataFrame; export it with df.write.format(\"ndbridge\").save(path), " +
              "or collect it with NdSpark.toArrays(df)"
          )
        unsupported(
          s"expected an array, a string, a number, or a map or list of them, found $found"
        )
      }
  }

  private def mapEntries(value: Any): Option[Vector[(Any, Any)]] = Some(value).collect {
    case map: scala.collection.Map[_, _] => map.toVector
    case map: java.util.Map[_, _] => map.keySet.toArray.toVector.map(key => key -> map.get(key))
  }

  private def dictOfEntries(entries: Vector[(Any, Any)]): Node = Trees.dict(entries.map {
    case (name: String, field) => name -> about(quoted(name))(toNode(field))
    case (name, _) => unsupported(s"names must be strings, found $name")
  })

  private def checkedOffsets(bounds: Dense, total: Long): Bytes = {
    val (data, count) = (bounds.data, bounds.count)
    def endsFit = data.long(0) == 0 && data.long(count - 1) == total
    if (bounds.shape.size != 1 || count == 0 || !endsFit || !Runs.rise(data))
      invalid(s"offsets must rise from 0 to the $total values")
    data
  }
}
