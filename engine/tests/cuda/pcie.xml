<system version="1">
  <cpu numaid="0">
    <pci busid="0000:a0:00.0" class="0x060400">
      <pci busid="0000:00:00.0" class="0x030200"><gpu dev="0" sm="89"/></pci>
      <pci busid="0000:01:00.0" class="0x030200"><gpu dev="1" sm="89"/></pci>
    </pci>
    <pci busid="0000:02:00.0" class="0x030200"><gpu dev="2" sm="89"/></pci>
  </cpu>
  <cpu numaid="1">
    <pci busid="0000:03:00.0" class="0x030200">
      <gpu dev="3" sm="89"><nvlink target="0000:02:00.0" count="2" tclass="0x030200"/></gpu>
    </pci>
  </cpu>
</system>
