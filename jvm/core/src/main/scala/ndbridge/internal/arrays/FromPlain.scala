package ndbridge.internal.arrays

import java.nio.{ByteBuffer, ByteOrder}

import ndbridge.internal.Errors._

/** Copies the JVM's own arrays, strings and numbers, and lists of them, into nodes. */
object FromPlain {
  private val SparkVector = "org.apache.spark.ml(lib)?.linalg.(Dense|Sparse)Vector"

  /** Copies one string, boolean or number, or gives None for anything else. */
  def single(value: Any): Option[Node] =
    if (isSingle(value)) Some(FromNdArray.objects(Vector(value), Vector.empty, None)) else None

  /** Copies an array. Numbers are dense if all inner arrays are equally long, or else lists. */
  def array(array: Array[_]): Option[Node] = elements(Vector(array), array.getClass)

  /** A column, if the items are plain values of one kind. Arrays among them are always lists. */
  def list(all: Vector[Any]): Option[Node] = {
    val items = all.map {
      case option: Option[_] => option.getOrElse[Any](null)
      case list: java.util.List[_] => list.toArray.toVector
      case other => other
    }
    val present = items.filter(_ != null)
    val column = present.map(_.getClass).distinct match {
      case Seq() => Some(Dense.flat(DType.Float64, Bytes.empty))
      case Seq(kind) if kind.isArray => arraysAsLists(present.map(_.asInstanceOf[AnyRef]), kind)
      case Seq(_) if isSingle(present.head) =>
        Some(FromNdArray.objects(present, Vector(present.size.toLong), None))
      case kinds if kinds.forall(_.getName.matches(SparkVector)) => Some(sparkVectors(present))
      case _ if present.forall(_.isInstanceOf[scala.collection.Seq[_]]) =>
        val rows = present.map(_.asInstanceOf[scala.collection.Seq[Any]])
        val offsets = Runs.ofLengths(rows.size.toLong)(i => rows(i.toInt).size.toLong)
        list(rows.flatten).map(Lists(offsets, _))
      case _ => None
    }
    column.map(Nulls.among(_, items))
  }

  /** Applies a dtype as for an NdArray. "bytes" makes each innermost byte array one value. */
  def retyped(node: Node, dtype: String): Node = node match {
    case Dense(DType.Int8, Seq(_), data) if dtype == "bytes" =>
      Reshaped(Text(TextKind.Binary, Runs.even(1, data.size), data), Vector.empty)
    case dense: Dense if dtype == "bytes" && dense.shape.size > 1 =>
      retyped(Layouts.toLists(dense), dtype)
    case Lists(offsets, Dense(DType.Int8, Seq(_), data)) if dtype == "bytes" =>
      Text(TextKind.Binary, offsets, data)
    case text: Text if dtype == "bytes" => Text(TextKind.Binary, text.offsets, text.data)
    case dense: Dense => FromNdArray.retyped(dense, dtype)
    case _: Lists | _: Nullable => node.mapChildren(retyped(_, dtype))
    case _ if node.kind.startsWith(dtype) => node
    case _ => Cast(node, DType.named(dtype))
  }

  /** By reflection, since the core does not depend on Spark. */
  private def sparkVectors(vectors: Vector[Any]): Node = Concat(vectors.map { vector =>
    def get(name: String) = vector.getClass.getMethod(name).invoke(vector)
    val values = concatPrimitives(Vector(get("values")), classOf[Double])
    val width = ColumnType.sameWidth(size(vectors.head), size(vector))
    if (vector.getClass.getSimpleName == "DenseVector") values.copy(shape = Vector(1L, width))
    else {
      val indices = concatPrimitives(Vector(get("indices")), classOf[Int])
      val row = Sparse(Runs.even(1, values.count), indices, values, Some(width))
      row.fault.fold(row)(invalid)
    }
  })

  private def size(vector: Any) =
    vector.getClass.getMethod("size").invoke(vector).asInstanceOf[Int].toLong

  private def isSingle(value: Any): Boolean = value match {
    case _: String | _: Boolean | _: Number => true
    case _ => false
  }

  /** The elements of all these arrays of one class, end to end. */
  private def elements(arrays: Vector[AnyRef], kind: Class[_]): Option[Node] = {
    val inner = kind.getComponentType
    lazy val items = arrays.flatMap(_.asInstanceOf[Array[AnyRef]])
    if (inner.isPrimitive) Some(concatPrimitives(arrays, inner))
    else if (inner.isArray)
      arraysAsLists(items.filter(_ != null), inner)
        .map(rows => Nulls.among(stackedIfEven(rows), items))
    else if (inner == classOf[String])
      Some(FromNdArray.objects(items, Vector(items.size.toLong), Some("text")))
    else list(items)
  }

  private def arraysAsLists(arrays: Vector[AnyRef], kind: Class[_]): Option[Lists] = {
    val offsets = Runs.ofLengths(arrays.size.toLong)(i => length(arrays(i.toInt)).toLong)
    elements(arrays, kind).map(Lists(offsets, _))
  }

  private def stackedIfEven(rows: Lists): Node = rows.item match {
    case item: Dense if item.rows == rows.rows * rows.longest => Layouts.stack(rows)
    case _ => rows
  }

  private def length(array: AnyRef) = java.lang.reflect.Array.getLength(array)

  private def concatPrimitives(arrays: Vector[AnyRef], kind: Class[_]): Dense = {
    val dtype = DType.named(kind.getName match {
      case "boolean" => "bool"
      case "byte" => "int8"
      case "short" => "int16"
      case "int" => "int32"
      case "long" => "int64"
      case "float" => "float32"
      case "double" => "float64"
      case other => unsupported(s"cannot store an array of $other; make a String of it")
    })
    val out = new BytesBuilder(arrays.iterator.map(length(_).toLong).sum * dtype.size)
    for (array <- arrays) append(array, length(array), dtype, out)
    Dense.flat(dtype, out.result())
  }

  /** Adds the first `total` elements of a primitive array. */
  def append(array: AnyRef, total: Int, dtype: DType, out: BytesBuilder): Unit = {
    var done = 0
    while (done < total) {
      val piece = out.room(dtype.size)
      val count = math.min(total - done, piece.remaining / dtype.size)
      put(piece.slice.order(ByteOrder.LITTLE_ENDIAN), array, done, count)
      piece.position(piece.position() + count * dtype.size)
      done += count
    }
  }

  private def put(out: ByteBuffer, array: AnyRef, from: Int, count: Int): Any = array match {
    case doubles: Array[Double] => out.asDoubleBuffer.put(doubles, from, count)
    case floats: Array[Float] => out.asFloatBuffer.put(floats, from, count)
    case longs: Array[Long] => out.asLongBuffer.put(longs, from, count)
    case ints: Array[Int] => out.asIntBuffer.put(ints, from, count)
    case shorts: Array[Short] => out.asShortBuffer.put(shorts, from, count)
    case bytes: Array[Byte] => out.put(bytes, from, count)
    case _ =>
      val flags = array.asInstanceOf[Array[Boolean]]
      Bytes.times(count.toLong)(i => out.put(if (flags(from + i.toInt)) 1.toByte else 0.toByte))
  }
}
