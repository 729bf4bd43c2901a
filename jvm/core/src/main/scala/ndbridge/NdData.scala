package ndbridge

import java.math.BigDecimal

import scala.annotation.nowarn

import ndbridge.internal.Errors._
import ndbridge.internal.{Carrier, JavaLists}
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Encoded, Source, Stored, TensorFile}
import ndbridge.internal.table.Meaning
import org.tensorflow.ndarray._
import org.tensorflow.ndarray.impl.sparse._

/** Anything that ndbridge stores: an array, a column, or named or listed ones. It is immutable.
  *
  * Unlike an NdArray it knows its exact element type, and it is `Serializable`.
  *
  * The dense accessors return read-only views, with no copy, of dense data and of equally long
  * lists; they copy sparse data. Unsigned integers come as the signed type of their size, and times
  * as longs. Each accessor also takes a name: `floats("x")` is `get("x").floats()`.
  */
class NdData private[ndbridge] (
    @transient private val ownNode: Node,
    subject: String,
    @transient private val ownMeaning: Meaning
) extends Serializable {
  @nowarn("cat=unused") private def this() = this(null, "", null) // for Kryo; see `Carrier`

  private val carrier = new Carrier(this)
  private[ndbridge] def whole: NdData = carrier.whole
  private[ndbridge] def node: Node = whole.ownNode
  private[ndbridge] def meaning: Meaning = whole.ownMeaning

  /** "dense", "sparse", "text", "bytes", "list", "struct", "dict" or "sequence". */
  def kind: String = Nulls.inner(node) match {
    case _: Dense => "dense"
    case Reshaped(item, _) => item.kind
    case other @ (_: Runs | _: Named | _: Nullable | _: Sequence) => other.kind
  }

  /** The type of the elements, however deep in lists: "float32", "uint8", "text", ... */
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

  /** A list's axis of lengths is `Shape.UNKNOWN_SIZE`. */
  def shape: Shape = named {
    def of(node: Node): Vector[Long] = Nulls.inner(node) match {
      case dense: Dense => dense.shape
      case sparse: Sparse => Vector(sparse.rows, sparse.width.getOrElse(0L))
      case Reshaped(_, shape) => shape
      case Lists(_, item) => Vector(node.rows, Shape.UNKNOWN_SIZE) ++ of(item).tail
      case _: Text | _: Named | _: Nullable | _: Sequence => Vector(node.rows)
    }
    Shape.of(of(node): _*)
  }

  def rows: Long = named(node.rows)

  /** The names in a struct or a dict, in order. */
  def names: java.util.List[String] = JavaLists.of(named(fields.names))

  def get(name: String): NdData =
    new NdData(named(fields(name)), s"${subject}column ${quoted(name)}: ", meaning(name))
  def apply(name: String): NdData = get(name)

  /** A view of one row of a column, or of one item of a sequence. -1 is the last. */
  def item(row: Long): NdData = derived { node =>
    if (row < -node.rows || row >= node.rows)
      throw new NoRowException(s"row $row is outside the ${node.rows} rows")
    Trees.item(node, Math.floorMod(row, node.rows))
  }

  /** A view of consecutive rows. */
  def slice(start: Long, stop: Long): NdData = alike { node =>
    val column = Trees.column(node)
    if (start < 0 || stop < start || stop > column.rows)
      throw new NoRowException(s"rows $start until $stop are outside the ${column.rows} rows")
    column.slice(start, stop)
  }

  /** A copy with other elements. Floats round to nearest even; any other loss is an error. */
  def cast(dtype: String): NdData = derived(Cast.named(_, dtype))
  def cast(dtype: ElementType): NdData = cast(dtype.name)

  /** Which rows are not null. */
  def valid(): BooleanNdArray =
    derived(node => Dense.flat(DType.Bool, Nulls.valid(node))).booleans()

  /** The same column with no nulls marked. What a null row then holds means nothing. */
  def unmasked(): NdData = alike(Nulls.inner)

  /** Where each row of a list or a vector column starts in `values`, and where the last ends. */
  def offsets(): LongNdArray = derived(node => Dense.flat(DType.Int64, runs(node).offsets)).longs()

  /** A copy of the column index of each of a vector column's `values`. */
  def indices(): LongNdArray =
    derived(node => Cast(ToNdArray.sparseRows(node)._1.indices, DType.Int64)).longs()

  /** A view of the items of a list column, or of the stored entries of a vector column. */
  def values(): NdData = derived(runs(_) match {
    case lists: Lists => lists.item
    case sparse => Layouts.asSparse(sparse).values
  })

  /** The length of each row of a list column. */
  def lengths(): LongNdArray = derived { node =>
    val rows = runs(node)
    Dense.flat(DType.Int64, Bytes.tabulate(rows.rows, 8)(rows.length))
  }.longs()

  /** A copy of a list column with every row as long as the longest. Inner lists are padded too. */
  def padded(): NdData = derived(Padding(_, None, Padding.filler(0L)))

  /** The same, to a given length, which no row may exceed. Text is padded with empty text. */
  def padded(length: Long, value: Double): NdData =
    derived(Padding(_, Some(length), Padding.filler(value)))
  def padded(length: Long, value: Long): NdData =
    derived(Padding(_, Some(length), Padding.filler(value)))

  /** The same, but a longer row loses items on one side. The filler always goes at the end. */
  def padded(length: Long, value: Double, truncate: Truncate): NdData =
    derived(Padding.truncated(_, length, truncate)).padded(length, value)
  def padded(length: Long, value: Long, truncate: Truncate): NdData =
    derived(Padding.truncated(_, length, truncate)).padded(length, value)

  /** True where the rows that `padded` gives for this length hold an item, and false for filler. */
  def paddedMask(length: Long): BooleanNdArray = derived(Padding.mask(_, Some(length))).booleans()
  def paddedMask(): BooleanNdArray = derived(Padding.mask(_, None)).booleans()

  def doubles(): DoubleNdArray = named(ToNdArray.dense(node, Primitive.doubles))

  /** Also reads float16 and bfloat16, which it widens exactly. */
  def floats(): FloatNdArray = named(ToNdArray.dense(node, Primitive.floats))
  def longs(): LongNdArray = named(ToNdArray.dense(node, Primitive.longs))
  def ints(): IntNdArray = named(ToNdArray.dense(node, Primitive.ints))

  /** Also gives the raw bits of float16 and bfloat16. */
  def shorts(): ShortNdArray = named(ToNdArray.dense(node, Primitive.shorts))
  def bytes(): ByteNdArray = named(ToNdArray.dense(node, Primitive.bytes))
  def booleans(): BooleanNdArray = named(ToNdArray.dense(node, Primitive.booleans))

  def toDoubleArray(): Array[Double] = named(ToPlain.doubles(node))
  def toFloatArray(): Array[Float] = named(ToPlain.floats(node))
  def toLongArray(): Array[Long] = named(ToPlain.longs(node))
  def toIntArray(): Array[Int] = named(ToPlain.ints(node))
  def toShortArray(): Array[Short] = named(ToPlain.shorts(node))
  def toByteArray(): Array[Byte] = named(ToPlain.bytes(node))
  def toBooleanArray(): Array[Boolean] = named(ToPlain.booleans(node))

  def strings(): NdArray[String] = named(ToNdArray.strings(node))
  def binaries(): NdArray[Array[Byte]] = named(ToNdArray.binaries(node))
  def decimals(): NdArray[BigDecimal] = named(ToNdArray.decimals(node))

  // These view the values and build the coordinates. A dense row gives an entry for every element.
  def sparseDoubles(): DoubleSparseNdArray = asSparse(Primitive.doubles)
  def sparseFloats(): FloatSparseNdArray = asSparse(Primitive.floats)
  def sparseLongs(): LongSparseNdArray = asSparse(Primitive.longs)
  def sparseInts(): IntSparseNdArray = asSparse(Primitive.ints)
  def sparseShorts(): ShortSparseNdArray = asSparse(Primitive.shorts)
  def sparseBytes(): ByteSparseNdArray = asSparse(Primitive.bytes)
  def sparseBooleans(): BooleanSparseNdArray = asSparse(Primitive.booleans)

  def doubles(name: String): DoubleNdArray = get(name).doubles()
  def floats(name: String): FloatNdArray = get(name).floats()
  def longs(name: String): LongNdArray = get(name).longs()
  def ints(name: String): IntNdArray = get(name).ints()
  def shorts(name: String): ShortNdArray = get(name).shorts()
  def bytes(name: String): ByteNdArray = get(name).bytes()
  def booleans(name: String): BooleanNdArray = get(name).booleans()
  def strings(name: String): NdArray[String] = get(name).strings()
  def binaries(name: String): NdArray[Array[Byte]] = get(name).binaries()
  def decimals(name: String): NdArray[BigDecimal] = get(name).decimals()
  def sparseDoubles(name: String): DoubleSparseNdArray = get(name).sparseDoubles()
  def sparseFloats(name: String): FloatSparseNdArray = get(name).sparseFloats()
  def sparseLongs(name: String): LongSparseNdArray = get(name).sparseLongs()
  def sparseInts(name: String): IntSparseNdArray = get(name).sparseInts()
  def sparseShorts(name: String): ShortSparseNdArray = get(name).sparseShorts()
  def sparseBytes(name: String): ByteSparseNdArray = get(name).sparseBytes()
  def sparseBooleans(name: String): BooleanSparseNdArray = get(name).sparseBooleans()
  def toDoubleArray(name: String): Array[Double] = get(name).toDoubleArray()
  def toFloatArray(name: String): Array[Float] = get(name).toFloatArray()
  def toLongArray(name: String): Array[Long] = get(name).toLongArray()
  def toIntArray(name: String): Array[Int] = get(name).toIntArray()
  def toShortArray(name: String): Array[Short] = get(name).toShortArray()
  def toByteArray(name: String): Array[Byte] = get(name).toByteArray()
  def toBooleanArray(name: String): Array[Boolean] = get(name).toBooleanArray()

  override def toString: String = Nulls.inner(node) match {
    case named: Named => s"NdData($kind of ${listed(named.names)})"
    case _ => s"NdData($kind, shape $shape)"
  }

  private[ndbridge] def named[A](body: => A): A =
    if (subject.isEmpty) body else about(subject.stripSuffix(": "))(body)

  private def derived(change: Node => Node): NdData =
    new NdData(named(change(node)), subject, Meaning.Unknown)
  private def alike(change: Node => Node): NdData =
    new NdData(named(change(node)), subject, meaning)

  private def asSparse[T, A <: NdArray[T], S](as: Primitive[T, A]): S =
    named(ToNdArray.sparse[T, A, S](node, as))

  private def runs(node: Node): Runs = ToNdArray.withoutNulls(node) match {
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

/** Wherever these take a `value`, it is an NdArray or an array of any rank, which is copied; a string
  * or a number; an `NdData`; a Scala or Java map from names to values; or a Scala `Seq` or Java `List`
  * of values.
  */
object NdData {
  def of(value: Any): NdData = new NdData(toNode(value), "", meaningOf(value))
  def of(array: NdArray[_]): NdData = of(array: Any)
  def of(named: scala.collection.Map[String, NdData]): NdData = of(named: Any)
  def of(named: java.util.Map[String, _ <: NdData]): NdData = of(named: Any)
  def of(items: scala.collection.Seq[NdData]): NdData = of(items: Any)
  def of(items: java.util.List[_ <: NdData]): NdData = of(items: Any)

  /** Gives the elements a type. Integers of its size are taken bit for bit, which is how bytes
    * become "uint8", longs "datetime64[us]" and shorts "float16". Anything else, decimals too, is cast.
    */
  def of(array: NdArray[_], dtype: String): NdData = wrap(FromNdArray(array, Some(dtype)))
  def of(array: NdArray[_], dtype: ElementType): NdData = of(array, dtype.name)
  def of(value: Any, dtype: String): NdData = value match {
    case array: NdArray[_] => of(array, dtype)
    case _ => wrap(FromPlain.retyped(toNode(value), dtype))
  }
  def of(value: Any, dtype: ElementType): NdData = of(value, dtype.name)

  /** Rows of unequal length: row i is `values` from `offsets(i)` until `offsets(i + 1)`. */
  def ragged(offsets: LongNdArray, values: AnyRef): NdData = {
    val bounds = FromNdArray.dense(offsets)
    val item =
      Trees.column(toNode(values), if (bounds.count == 0) 0 else bounds.data.long(bounds.count - 1))
    wrap(Lists(checkedOffsets(bounds, item.rows), item))
  }

  /** Sparse rows from their CSR parts. Indices must rise within each row. */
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

  /** A column with nulls: row i is null unless `valid(i)`. */
  def masked(values: AnyRef, valid: BooleanNdArray): NdData = {
    val flags = FromNdArray.dense(valid)
    val column = Trees.column(toNode(values), flags.count)
    def wanted = s"one flag for each of a column's ${column.rows} rows"
    if (flags.shape != Vector(column.rows) || column.isInstanceOf[Sequence])
      invalid(s"valid must have $wanted, found ${valid.shape}")
    wrap(Nulls.masked(column, flags.data))
  }

  def ragged(offsets: LongNdArray, values: NdData): NdData = ragged(offsets, values: AnyRef)
  def masked(values: NdData, valid: BooleanNdArray): NdData = masked(values: AnyRef, valid)
  def sparse(offsets: LongNdArray, indices: LongNdArray, values: NdData, width: Long): NdData =
    sparse(offsets, indices, values: AnyRef, width)

  private[ndbridge] def wrap(node: Node): NdData = new NdData(node, "", Meaning.Unknown)

  private[ndbridge] def isMasked(data: NdData): Boolean = data.node ne data.unmasked().node

  private[ndbridge] def meaningOf(value: Any): Meaning = value match {
    case data: NdData => data.meaning
    case _ =>
      val columns = entries(value).toVector.flatten.collect { case (name: String, data: NdData) =>
        name -> data.meaning
      }
      new Meaning(None, columns.flatMap { case (name, of) => of.own.map(name -> _) }.toMap)
  }

  private[ndbridge] def read(source: Source, subject: String, verify: Boolean = true): NdData = {
    def node = Stored(new TensorFile(source, verify)).whole
    if (subject.isEmpty) wrap(node)
    else new NdData(about(subject)(node), s"$subject: ", Meaning.Unknown)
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
      entries(value).map(dict).orElse(FromPlain.single(value)).getOrElse {
        unsupported(
          s"expected an array, a string, a number, or a map or list of them, found $found"
        )
      }
  }

  private def entries(value: Any): Option[Vector[(Any, Any)]] = Some(value).collect {
    case map: scala.collection.Map[_, _] => map.toVector
    case map: java.util.Map[_, _] => map.keySet.toArray.toVector.map(key => key -> map.get(key))
  }

  private def dict(entries: Vector[(Any, Any)]): Node = Trees.dict(entries.map {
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
