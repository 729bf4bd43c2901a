package ndbridge.internal.tensorflow

import scala.collection.mutable

import com.google.protobuf.{InvalidProtocolBufferException, Message}
import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.interop.{Input, Records}
import org.tensorflow.proto.{Example, Feature}
import org.tensorflow.proto.Feature.KindCase._

/** Makes a column of each feature. There is no schema, so any record may bring a new one. */
object ExampleReader {
  def read(input: Input): Struct = {
    val columns = mutable.HashMap.empty[String, Column]
    var (rows, dataBytes) = (0L, 0L)
    Records.foreach(input) { record =>
      parse(record).getFeatures.getFeatureMap.forEach { (name, feature) =>
        // In a list of Examples, as for ranking, a whole feature stands where a name would.
        if (name.startsWith("\n") && feature.getKindCase == KIND_NOT_SET) notExample()
        checkKnown(feature)
        val column = columns.getOrElseUpdate(name, new Column)
        Input.checkSize("the table", dataBytes + columns.size * (2048 + 9.0 * rows))
        dataBytes += inColumn(name)(column.add(rows, feature))
      }
      rows += 1
    }
    if (columns.isEmpty) invalid("it holds no features")
    Input.checkSize("the table", dataBytes + columns.size * 9.0 * rows)
    Struct(columns.keys.toVector.sorted.map(name => name -> columns(name).result(rows)), rows)
  }

  private def parse(record: Array[Byte]): Example = {
    val example =
      try Example.parseFrom(record)
      catch { case _: InvalidProtocolBufferException => notExample() }
    checkKnown(example)
    checkKnown(example.getFeatures)
    example
  }

  /** Throws on unknown fields, since protobuf parses almost any message as any other. */
  private def checkKnown(message: Message): Unit =
    if (message.getUnknownFields.getSerializedSize > 0) notExample()

  private def notExample(): Nothing =
    damaged(
      "it is no Example; Python's convert reads a SequenceExample, and other records as bytes"
    )

  private final class Column {
    private val (data, textOffsets) = (new BytesBuilder, new BytesBuilder)
    private val (offsets, valid) = (new BytesBuilder, new BytesBuilder)
    private var kind = KIND_NOT_SET
    private var items = 0L
    private var isSingle = true

    /** Adds a row's feature, and returns the bytes that its values take. */
    def add(row: Long, feature: Feature): Long = {
      val (found, before) = (feature.getKindCase, data.size + textOffsets.size)
      if (found != KIND_NOT_SET) {
        if (kind != KIND_NOT_SET && kind != found)
          damaged(s"it is a $found here, and a $kind before")
        kind = found
        padWithNullsTo(row)
        offsets.long(items)
        valid.integer(1, 1)
        val count = append(feature)
        items += count
        isSingle &&= count == 1
      }
      data.size + textOffsets.size - before
    }

    def result(rows: Long): Node = {
      padWithNullsTo(rows)
      offsets.long(items)
      textOffsets.long(data.size)
      val values =
        if (kind == INT64_LIST) Dense.flat(DType.Int64, data.result())
        else if (kind == FLOAT_LIST) Dense.flat(DType.Float32, data.result())
        else Text(TextKind.Binary, textOffsets.result(), data.result())
      val flags = valid.result()
      val node =
        if (!isSingle) Lists(offsets.result(), values)
        else if (items == rows) values
        else Nulls.spread(values, flags)
      Some(Nullable(node, flags)).filter(_.nulls > 0).getOrElse(node)
    }

    private def padWithNullsTo(rows: Long): Unit = while (valid.size < rows) {
      offsets.long(items)
      valid.integer(0, 1)
    }

    private def append(feature: Feature): Int = {
      def each(list: Message, count: Int)(put: Int => Unit) = {
        checkKnown(list)
        Bytes.times(count.toLong)(i => put(i.toInt))
        count
      }
      val (longs, floats, texts) =
        (feature.getInt64List, feature.getFloatList, feature.getBytesList)
      if (kind == INT64_LIST) each(longs, longs.getValueCount)(i => data.long(longs.getValue(i)))
      else if (kind == FLOAT_LIST)
        each(floats, floats.getValueCount)(i => data.room(4).putFloat(floats.getValue(i)))
      else
        each(texts, texts.getValueCount) { i =>
          textOffsets.long(data.size)
          data.append(texts.getValue(i).toByteArray, 0, texts.getValue(i).size)
        }
    }
  }
}
